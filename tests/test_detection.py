"""Detection with no configuration, on shapes that no preset covers.

The shapes are written from memory of each API, not recorded. A row is a request, its reply and the verdict, and then
the same three for each further page. A request is a target, or a tuple of method, target and JSON body.
`~` in a reply stands for the upstream's origin.
"""

import json
from dataclasses import replace
from urllib.parse import urlencode

import pytest

from support import Reply, records

HEAD, TAIL, ALL = records(0, 2), records(2, 3), records(0, 3)
MORE, ENDED, MORE_OF_3, COMPLETE = "more 2", "ended 3", "more 2/3", "complete 3/3"
LINES = [{"id": 1, "sku": "a", "quantity": 1}, {"id": 2, "sku": "b", "quantity": 1}]
PRICED = [{"name": "tea", "price": 4}, {"name": "jam", "price": 5}]


def post(target, **body):
    return "POST", target, body


def graphql(query):
    return post("/graphql", query=query)


def xml(text):
    return Reply(text, type="application/xml")


def elements(name, rows):
    return "".join(f"<{name}><id>{row['id']}</id><title>{row['name']}</title></{name}>" for row in rows)


def aws(rows, rest):
    result = f"<ListUsersResult><Users>{elements('member', rows)}</Users>{rest}</ListUsersResult>"
    metadata = "<ResponseMetadata><RequestId>r</RequestId></ResponseMetadata>"
    return xml(f"<ListUsersResponse>{result}{metadata}</ListUsersResponse>")


def atom(rows, rest=""):
    head = '<id>urn:feed</id><title>News</title><updated>2020-01-01</updated><link rel="self" href="/feed"/>'
    return xml(f'<feed xmlns="http://www.w3.org/2005/Atom">{head}{rest}{elements("entry", rows)}</feed>')


def by_token(name, parameter, token="tok-2"):
    second = "/things?" + urlencode({parameter: token})
    return uncounted("/things", second, lambda rows, n: {"things": rows, name: None if n else token})


def counted(first, second, envelope):
    """Two pages with a total. `envelope` takes the records and the page's index."""
    return first, envelope(HEAD, 0), MORE_OF_3, second, envelope(TAIL, 1), COMPLETE


def uncounted(first, second, envelope):
    return first, envelope(HEAD, 0), MORE, second, envelope(TAIL, 1), ENDED


def numbered(envelope, page="page", size="per_page"):
    return counted(f"/things?{size}=2", f"/things?{size}=2&{page}=2", envelope)


def wrapped(**data):
    return {"code": 0, "msg": "ok", "data": data}


# fmt: off
SEVERAL_PAGES = {
    "bitbucket": numbered(lambda rows, n: {"pagelen": 2, "size": 3, "page": n + 1, "values": rows}
        | ({} if n else {"next": "~/things?pagelen=2&page=2"}), size="pagelen"),
    "bitbucket-server": uncounted("/repos?limit=2", "/repos?limit=2&start=2", lambda rows, n:
        {"size": len(rows), "limit": 2, "isLastPage": n == 1, "values": rows, "start": 2 * n}
        | ({} if n else {"nextPageStart": 2})),
    "box": counted("/folders/7/items?limit=2", "/folders/7/items?limit=2&offset=2", lambda rows, n:
        {"total_count": 3, "entries": rows, "offset": 2 * n, "limit": 2, "order": [{"by": "type"}, {"by": "name"}]}),
    "asana": uncounted("/tasks?limit=2", "/tasks?limit=2&offset=eyJ0", lambda rows, n: {"data": rows, "next_page":
        None if n else {"offset": "eyJ0", "path": "/tasks?offset=eyJ0", "uri": "~/tasks?limit=2&offset=eyJ0"}}),
    "intercom": counted("/contacts", "/contacts?starting_after=WzE3", lambda rows, n:
        {"type": "list", "data": rows, "total_count": 3, "pages": {"type": "pages", "page": n + 1, "per_page": 2,
         "total_pages": 2} | ({} if n else {"next": {"page": 2, "starting_after": "WzE3"}})}),
    "mailchimp": counted("/lists/a1b2c3/members?count=2", "/lists/a1b2c3/members?count=2&offset=2", lambda rows, n:
        {"members": rows, "list_id": "a1b2c3", "total_items": 3, "_links": [{"rel": "self", "href": "~/lists"}]}),
    "pagerduty": uncounted("/incidents?limit=2", "/incidents?limit=2&offset=2", lambda rows, n:
        {"incidents": rows, "limit": 2, "offset": 2 * n, "total": None, "more": n == 0}),
    "digitalocean": numbered(lambda rows, n: {"droplets": rows, "meta": {"total": 3}, "links": {"pages":
        {"prev": "~/things?page=1&per_page=2"} if n else {"next": "~/things?page=2&per_page=2"}}}),
    "hetzner": numbered(lambda rows, n: {"servers": rows, "meta": {"pagination": {"page": n + 1, "per_page": 2,
        "previous_page": n or None, "next_page": None if n else 2, "last_page": 2, "total_entries": 3}}}),
    "algolia": counted(post("/indexes/a/query", query=""), post("/indexes/a/query", query="", page=1), lambda rows, n:
        {"hits": rows, "nbHits": 3, "page": n, "nbPages": 2, "hitsPerPage": 2, "exhaustiveNbHits": True, "query": ""}),
    "solr": counted("/select?q=a&rows=2", "/select?q=a&rows=2&start=2", lambda rows, n:
        {"responseHeader": {"status": 0, "QTime": 1, "params": {"q": "a", "rows": "2"}},
         "response": {"numFound": 3, "start": 2 * n, "numFoundExact": True, "docs": rows}}),
    "contentful": counted("/entries?limit=2", "/entries?limit=2&skip=2", lambda rows, n: {"sys": {"type": "Array"},
        "total": 3, "skip": 2 * n, "limit": 2, "items": rows, "includes": {"Asset": records(5, 9)}}),
    "wordpress": numbered(lambda rows, n: Reply(rows, {"X-WP-Total": 3, "X-WP-TotalPages": 2})),
    "discourse": uncounted("/latest.json", "/latest.json?page=1", lambda rows, n: {"users": records(5, 9),
        "topic_list": {"can_create_topic": False, "per_page": 2, "topics": rows}
        | ({} if n else {"more_topics_url": "/latest.json?page=1"})}),
    "stack-exchange": uncounted("/questions?pagesize=2", "/questions?pagesize=2&page=2", lambda rows, n:
        {"items": rows, "has_more": n == 0, "quota_max": 300, "quota_remaining": 299 - n}),
    "tmdb": counted("/movie/popular", "/movie/popular?page=2", lambda rows, n:
        {"page": n + 1, "results": rows, "total_pages": 2, "total_results": 3}),
    "tmdb-reviews": counted("/movie/550/reviews", "/movie/550/reviews?page=2", lambda rows, n:
        {"id": 550, "page": n + 1, "results": rows, "total_pages": 2, "total_results": 3}),
    "zoom": counted("/users", "/users?next_page_token=Tva2", lambda rows, n: {"page_count": 2, "page_number": 1,
        "page_size": 2, "total_records": 3, "next_page_token": "" if n else "Tva2", "users": rows}),
    "facebook": uncounted("/me/feed", "/me/feed?after=QVFI", lambda rows, n: {"data": rows, "paging":
        {"cursors": {"before": "MA", "after": "QVFJ" if n else "QVFI"}}
        | ({} if n else {"next": "~/me/feed?after=QVFI"})}),
    "square": uncounted(post("/orders/search", limit=2), post("/orders/search", limit=2, cursor="c2"), lambda rows, n:
        {"orders": rows} | ({} if n else {"cursor": "c2"})),
    "recurly": uncounted("/accounts", "/accounts?cursor=c2", lambda rows, n:
        {"object": "list", "has_more": n == 0, "next": None if n else "/accounts?cursor=c2", "data": rows}),
    "chargebee": uncounted("/customers", "/customers?offset=%5B%2217%22%5D", lambda rows, n:
        {"list": [{"customer": row} for row in rows]} | ({} if n else {"next_offset": '["17"]'})),
    "pipedrive": uncounted("/deals?limit=2", "/deals?limit=2&start=2", lambda rows, n: {"success": True, "data": rows,
        "additional_data": {"pagination": {"start": 2 * n, "limit": 2, "more_items_in_collection": n == 0}
        | ({} if n else {"next_start": 2})}, "related_objects": {"user": {"1": {"id": 1}}}}),
    "keycloak": ("/users?first=0&max=2", HEAD, "unknown 2 at-limit", "/users?first=2&max=2", TAIL, "unknown 3"),
    "harbor": numbered(lambda rows, n: Reply(rows, {"X-Total-Count": 3, "Link":
        '</things?page=1&page_size=2>; rel="prev"' if n else '</things?page=2&page_size=2>; rel="next"'}),
        size="page_size"),
    "couchdb": counted("/db/_all_docs?limit=2", "/db/_all_docs?limit=2&skip=2", lambda rows, n:
        {"total_rows": 3, "offset": 2 * n, "rows": rows}),
    "arcgis": uncounted("/0/query?f=json", "/0/query?f=json&resultOffset=2", lambda rows, n:
        {"objectIdFieldName": "id", "geometryType": "point", "spatialReference": {"wkid": 4326},
         "fields": records(5, 9), "features": rows, "exceededTransferLimit": n == 0}),
    "strapi": counted("/articles", "/articles?pagination[page]=2", lambda rows, n:
        {"data": rows, "meta": {"pagination": {"page": n + 1, "pageSize": 2, "pageCount": 2, "total": 3}}}),
    "directus": counted("/items/a?limit=2", "/items/a?limit=2&offset=2", lambda rows, n:
        {"meta": {"total_count": 90, "filter_count": 3}, "data": rows}),
    "json-server-0": counted("/posts?_start=0&_end=2", "/posts?_start=2&_end=4", lambda rows, n:
        Reply(rows, {"X-Total-Count": 3})),
    "json-server-1": counted("/posts?_page=1&_per_page=2", "/posts?_page=2&_per_page=2", lambda rows, n:
        {"first": 1, "prev": n or None, "next": None if n else 2, "last": 2, "pages": 2, "items": 3, "data": rows}),
    "aws-marker": uncounted("/?Action=ListUsers", "/?Action=ListUsers&Marker=m2", lambda rows, n: aws(rows,
        "<IsTruncated>false</IsTruncated>" if n else "<IsTruncated>true</IsTruncated><Marker>m2</Marker>")),
    "aws-next-token": uncounted("/?Action=ListUsers", "/?Action=ListUsers&NextToken=t2", lambda rows, n:
        aws(rows, "" if n else "<NextToken>t2</NextToken>")),
    "atom": uncounted("/feed", "/feed?paged=2", lambda rows, n:
        atom(rows, "" if n else '<link rel="next" href="~/feed?paged=2"/>')),
    "fastapi": counted("/items/?skip=0&limit=2", "/items/?skip=2&limit=2", lambda rows, n: {"data": rows, "count": 3}),
    "wrapped-list": numbered(lambda rows, n: wrapped(list=rows, total=3), "pageNum", "pageSize"),
    "wrapped-records": numbered(lambda rows, n: wrapped(records=rows, total=3, size=2, current=n + 1, pages=2,
        orders=[], searchCount=True), "current", "size"),
    "page-helper": numbered(lambda rows, n: wrapped(pageNum=n + 1, pageSize=2, size=len(rows), startRow=2 * n + 1,
        total=3, pages=2, list=rows, prePage=n, nextPage=0 if n else 2, isLastPage=n == 1, hasNextPage=n == 0,
        navigatepageNums=[1, 2]), "pageNum", "pageSize"),
    "feishu": uncounted("/users", "/users?page_token=p2", lambda rows, n:
        wrapped(has_more=n == 0, items=rows, page_token="" if n else "p2")),
    "mongoose": numbered(lambda rows, n: {"docs": rows, "totalDocs": 3, "limit": 2, "page": n + 1, "totalPages": 2,
        "pagingCounter": 2 * n + 1, "hasNextPage": n == 0, "nextPage": None if n else 2}, size="limit"),
    "sonarqube": counted("/issues/search?ps=2", "/issues/search?ps=2&p=2", lambda rows, n:
        {"paging": {"pageIndex": n + 1, "pageSize": 2, "total": 3}, "issues": rows, "components": records(5, 9)}),
    "flickr": numbered(lambda rows, n:
        {"photos": {"page": n + 1, "pages": 2, "perpage": 2, "total": "3", "photo": rows}, "stat": "ok"}),
    "lastfm": numbered(lambda rows, n:
        {"tracks": {"track": rows, "@attr": {"page": str(n + 1), "perPage": "2", "totalPages": "2", "total": "3"}}}),
    "hydra": counted("/books", "/books?page=2", lambda rows, n: {"@id": "/books", "@type": "hydra:Collection",
        "hydra:member": rows, "hydra:totalItems": 3, "hydra:view": {"@id": f"/books?page={n + 1}"}
        | ({} if n else {"hydra:next": "/books?page=2"})}),
    "odata-2": uncounted("/Things", "/Things?$skiptoken=2", lambda rows, n:
        {"d": {"results": rows} | ({} if n else {"__next": "~/Things?$skiptoken=2"})}),
    "datatables": counted("/rows?draw=1&start=0&length=2", "/rows?draw=1&start=2&length=2", lambda rows, n:
        {"draw": 1, "recordsTotal": 90, "recordsFiltered": 3, "data": rows}),
    "meilisearch": ("/search?limit=2", {"hits": HEAD, "offset": 0, "limit": 2, "estimatedTotalHits": 2}, MORE),
    "typesense": numbered(lambda rows, n: {"found": 3, "out_of": 90, "page": n + 1, "hits": rows, "facet_counts": []}),
    "twitter": uncounted("/tweets", "/tweets?pagination_token=t2", lambda rows, n:
        {"data": rows, "meta": {"result_count": len(rows), "newest_id": "9"} | ({} if n else {"next_token": "t2"})}),
    "next-as-flag": uncounted("/things?page=1", "/things?page=2", lambda rows, n: {"things": rows, "next": n == 0}),
    "more-by-any-name": uncounted("/things?page=1", "/things?page=2", lambda rows, n:
        {"things": rows, "more_things_available": n == 0}),
    "graphql-offset": counted(graphql("{users(limit:2){total items{id}}}"),
        graphql("{users(limit:2,offset:2){total items{id}}}"), lambda rows, n:
        {"data": {"users": {"total": 3, "items": rows}}}),
    "graphql-token": uncounted(graphql("{listUsers{nextToken items{id}}}"),
        graphql('{listUsers(nextToken:"t2"){nextToken items{id}}}'), lambda rows, n:
        {"data": {"listUsers": {"items": rows, "nextToken": None if n else "t2"}}}),
    "graphql-page": counted(graphql("{people{info{count pages next} results{id}}}"),
        graphql("{people(page:2){info{count pages next} results{id}}}"), lambda rows, n:
        {"data": {"people": {"info": {"count": 3, "pages": 2, "next": None if n else 2}, "results": rows}}}),
    "first-page-without-its-array": ("/things", {"nextCursor": "c2"}, "more 0",
        "/things?cursor=c2", {"things": ALL}, ENDED),
    "first-page-null": ("/things", wrapped(list=None, has_more=True, cursor="c2"), "more 0",
        "/things?cursor=c2", wrapped(list=ALL, has_more=False), ENDED),
    "cursor-ends-in-zero": uncounted("/things", "/things?cursor=91", lambda rows, n:
        {"things": rows, "next_cursor": 0 if n else 91}),
    "next-as-from": by_token("next", "from"),
    "continuation-key": by_token("continuation_key", "continuation_key"),
    "scroll-token": by_token("scrollToken", "scrollToken"),
    "resume-from": by_token("resume_from", "resume_from"),
    "next-chunk": by_token("nextChunk", "chunk"),
    "last-key": by_token("lastKey", "startKey"),
    "token-like-a-host": by_token("next", "after", "//8AAQxZ"),
    "token-like-a-path": by_token("next", "after", "/wEPDwUK/Mx"),
    "token-with-a-question": by_token("next", "after", "name:why?"),
    "token-holding-a-url": by_token("next", "after", "17|https://example.test/a"),
    "key-that-is-a-url": by_token("next_key", "start_key", "https://example.test/a"),
}

ONE_PAGE = {
    "bitbucket": ("/repos", {"pagelen": 10, "size": 3, "page": 1, "values": ALL}, "unknown 3"),
    "box-marker": ("/items", {"entries": ALL, "limit": 100, "next_marker": None}, ENDED),
    "dropbox": (post("/files/list_folder", path=""), {"entries": ALL, "cursor": "AAE", "has_more": False}, ENDED),
    "facebook": ("/me/feed", {"data": ALL, "paging": {"cursors": {"before": "MA", "after": "Mg"}}}, "unknown 3"),
    "digitalocean": ("/droplets", {"droplets": ALL, "links": {}, "meta": {"total": 3}}, COMPLETE),
    "aws": ("/?Action=ListUsers", aws(ALL, "<IsTruncated>false</IsTruncated>"), ENDED),
    "aws-one-record": ("/?Action=ListUsers", aws(TAIL, "<IsTruncated>false</IsTruncated>"), "ended 1"),
    "atom": ("/feed", atom(ALL), "unknown 3"),
    "wrapped": ("/things", wrapped(list=ALL, total=3), COMPLETE),
    "count-may-be-the-page": ("/items", {"data": ALL, "count": 3}, "unknown 3"),
    "page-count-is-its-size": ("/things?page=1", {"things": ALL, "page": 1, "page_count": 3, "total": 3}, COMPLETE),
    "inexact-solr": ("/select", {"response": {"numFound": 3, "start": 0, "numFoundExact": False, "docs": ALL}},
        "unknown 3"),
    "inexact-algolia": ("/query", {"hits": ALL, "nbHits": 3, "page": 0, "nbPages": 1, "exhaustiveNbHits": False},
        ENDED),
    "job-is-done": ("/results?limit=3", {"results": ALL, "done": True}, "unknown 3 at-limit"),
    "null-link-beside-a-cursor": ("/things", {"things": ALL, "next": None, "cursor": "c2"}, ENDED),
    "null-next-beside-a-total": ("/things", {"things": HEAD, "next": None, "total": 3},
        "incomplete 2/3 count-mismatch"),
    "paging-words-in-records": ("/things", [{"id": 1, "next": "https://example.test/?a=1", "total": 1}], "unknown 1"),
    "next-of-something-else": ("/jobs", {"jobs": ALL, "next_run": None, "next_security_scan": None}, "unknown 3"),
    "uncounted": ("/things?size=3", wrapped(records=ALL, total=0, pages=0, size=3), "more 3"),
    "total-of-minus-one": ("/things", {"items": ALL, "total": -1, "has_more": False}, ENDED),
    "products-with-prices": ("/products", {"items": [{"id": 1, "price": 4}], "total": 1}, "complete 1/1"),
    "facets-with-paging": ("/search", {"results": ALL, "facets": {"values": HEAD, "has_more": False}}, "unknown 3"),
    "two-lists-and-one-flag": ("/search", {"users": {"items": ALL, "has_more": False},
        "posts": {"items": HEAD, "has_more": True}}, "more 2"),
    "empty-bitbucket": ("/repos", {"pagelen": 10, "size": 0, "page": 1, "values": []}, "ended 0"),
    "empty-asana": ("/tasks?limit=2", {"data": [], "next_page": None}, "ended 0"),
    "empty-pipedrive": ("/deals", {"success": True, "data": None, "additional_data":
        {"pagination": {"start": 0, "limit": 100, "more_items_in_collection": False}}}, "ended 0"),
    "empty-tmdb": ("/search", {"page": 1, "results": [], "total_pages": 0, "total_results": 0}, "complete 0/0"),
    "empty-wrapped": ("/things", wrapped(list=[], total=0), "complete 0/0"),
    "empty-as-null": ("/things", wrapped(list=None, total=0), "complete 0/0"),
    "empty-aws": ("/?Action=ListUsers", aws([], "<IsTruncated>false</IsTruncated>"), "ended 0"),
    "empty-wordpress": ("/posts", Reply([], {"X-WP-Total": 0, "X-WP-TotalPages": 0}), "complete 0/0"),
    "empty-array": ("/things", [], "unknown 0"),
}

LAST = {"things": TAIL, "has_more": False}
MIDWAY = {
    **{query: (f"/things?{query}", LAST) for query in [
        "page=2", "offset=2", "cursor=c2", "current=2", "paged=2", "pageNo=2", "page_offset=2", "first=2&max=2",
        "startPage=2", "start_offset=2", "from_id=17", "after_key=k", "older_than=17", "until_id=17", "position=2",
        "resume=tok-2", "scrollToken=t", "next_chunk=2", "start_after_id=17", "from=s72594_4483", "start=bWFyaw",
        "lastKey=k", "startkey_docid=a", "StartRecordName=a", "next_id=17", "last_seen=17", "seek=Zm9v",
    ]},
    "named-like-the-next": ("/things?chunk=k7", {"things": TAIL, "nextChunk": None}),
    "echoed-offset": ("/things?o=2", LAST | {"offset": 2}),
    "echoed-page": ("/things?seite=2", LAST | {"page": 2}),
    "echoed-page-and-token": ("/things?seite=2", {"things": TAIL, "page": 2, "next_cursor": None}),
    "echoed-cursor": ("/things?c=k7", LAST | {"cursor": "k7"}),
    "points-back": ("/things?c=k7", {"things": TAIL, "next": None, "prev_cursor": "k6"}),
    "in-the-path": ("/things/page/2", LAST),
    "in-a-nested-body": (post("/search", request={"paging": {"offset": 2}}), LAST),
    "in-any-holder": (post("/search", query={"cursor": "c2"}), LAST),
    "in-json-in-the-query": ("/things?filter=%7B%22skip%22:2%7D", LAST),
    "in-brackets": ("/things?filter[skip]=2", LAST),
    "graphql": (graphql("{users(skip:2){hasMore items{id}}}"), {"data": {"users": {"hasMore": False, "items": TAIL}}}),
    "total-mirrors-the-page": ("/things?resume=tok-2", {"things": TAIL, "count": 1, "next": None}),
}

NOT_LISTS = {
    "order": ("/orders/17", {"id": 17, "items": LINES, "total": 2}),
    "order-by-code": ("/orders/latest", {"order_no": "A7", "status": "paid", "items": PRICED, "total": 9}),
    "wrapped-order": ("/order/detail?id=17", wrapped(orderId=17, items=LINES, total=2)),
    "cart": ("/cart", {"items": LINES, "total": 2}),
    "cart-of-prices": ("/cart", {"items": PRICED, "total": 9}),
    "empty-cart": ("/cart", {"items": [], "total": 0, "currency": "EUR"}),
    "cart-with-a-count": ("/cart.js", {"token": "c1", "item_count": 2, "total_price": 900, "items": LINES}),
    "invoice": ("/invoices/INV-7", {"number": "INV-7", "lines": PRICED, "total": 9, "due": "2020-01-01"}),
    "invoice-with-paged-lines": ("/invoices/in_123", {"id": "in_123", "lines": {"data": HEAD, "has_more": True}}),
    "user": ("/me", {"login": "ada", "name": "Ada", "email": "a@example.test", "roles": ["a"], "groups": HEAD}),
    "small-user": ("/users/ada", {"name": "Ada", "roles": ["admin", "editor"]}),
    "wrapped-user": ("/me", {"data": {"id": 1, "tags": ["a"]}}),
    "book": ("/books/dune", {"title": "Dune", "pages": 412, "authors": HEAD}),
    "chapter": ("/chapters/4", {"id": 4, "next": "https://example.test/5", "images": HEAD}),
    "episode": ("/episodes/4", {"id": 4, "next_id": 5, "next_url": "https://example.test/5", "cast": HEAD}),
    "sign-in-step": (post("/login", user="ada"), {"next": "https://example.test/verify", "factors": ["totp"]}),
    "form-step": ("/forms/4", {"id": 4, "next_page": "https://example.test/thanks", "fields": HEAD}),
    "survey": ("/polls/lunch", {"question": "Where?", "options": HEAD, "total": 57}),
    "operation": ("/operations/build", {"name": "build", "done": False, "steps": HEAD}),
    "health": ("/health", {"status": "ok", "uptime": 5, "checks": HEAD}),
    "count-only": ("/things/count", {"count": 0}),
    "created": (post("/orders", sku="a"), {"items": HEAD, "total": 2}),
    "bulk-write": (post("/things/bulk", things=HEAD), {"results": HEAD, "count": 2, "errors": []}),
    "write-with-a-size": (post("/volumes", size=2), {"items": HEAD}),
    "replaced": (("PUT", "/things", {}), {"things": HEAD, "has_more": False}),
    "mutation": (graphql("mutation{add{items{id} total}}"), {"data": {"add": {"items": HEAD, "total": 2}}}),
    "graphql-object": (graphql("{me{name roles}}"), {"data": {"me": {"name": "Ada", "roles": ["a"]}}}),
    "error": ("/things?page=1", {"error": "denied", "data": []}),
    "errors": ("/things", {"errors": [{"message": "denied"}]}),
    "error-code": ("/things?page=1", {"code": 500, "msg": "failed", "data": {"list": [], "total": 0}}),
    "errcode": ("/things?page=1", {"errcode": 40001, "errmsg": "bad token", "list": [], "has_more": False}),
    "chat": (post("/chat/completions", model="m", n=2), {"id": "c", "object": "chat.completion", "choices": HEAD}),
    "generation": (post("/models/m:generate", contents=[]), {"candidates": HEAD, "usageMetadata": {"total": 2}}),
    "local-chat": (post("/api/generate", model="m"), {"model": "m", "done": True, "context": [1, 2, 3]}),
    "embeddings": (post("/embeddings", input="a"), {"object": "list", "data": HEAD, "model": "m"}),
}
# fmt: on


def exchange(upstream, proxy, request, reply):
    """The verdict, once the reply is known to have come through with only its own links moved."""
    method, target, body = ("GET", request, None) if isinstance(request, str) else request
    reply = reply if isinstance(reply, Reply) else Reply(json.dumps(reply))
    text = reply.payload().decode()
    upstream.on("*", replace(reply, body=text.replace("~", upstream.url)))
    response = proxy.request(method, target, json=body)
    assert response.status == 200
    assert response.text.replace(proxy.url, "~").replace(upstream.url, "~") == text
    return response


@pytest.mark.parametrize("shape", SEVERAL_PAGES)
def test_a_list_is_followed_to_its_end(upstream, proxy, shape):
    row = SEVERAL_PAGES[shape]
    verdicts = [exchange(upstream, proxy, *pair).verdict for pair in zip(row[::3], row[1::3], strict=True)]
    assert verdicts == list(row[2::3])


@pytest.mark.parametrize("shape", ONE_PAGE)
def test_a_lone_page_claims_only_what_it_shows(upstream, proxy, shape):
    request, reply, verdict = ONE_PAGE[shape]
    assert exchange(upstream, proxy, request, reply).verdict == verdict


@pytest.mark.parametrize("shape", MIDWAY)
def test_a_last_page_read_alone_is_not_the_list(upstream, proxy, shape):
    assert exchange(upstream, proxy, *MIDWAY[shape]).verdict == "unknown 1 joined-midway"


@pytest.mark.parametrize(
    "query", ["since=2020-01-01", "from=2020-01-01", "start=1700000000", "from=ada@example.test", "last_name=Ng"]
)
def test_a_filter_is_not_taken_for_a_position(upstream, proxy, query):
    assert exchange(upstream, proxy, f"/things?{query}", LAST).verdict == "ended 1"


@pytest.mark.parametrize("shape", NOT_LISTS)
def test_what_is_not_a_list_gets_no_verdict(upstream, proxy, shape):
    assert exchange(upstream, proxy, *NOT_LISTS[shape]).verdict is None
