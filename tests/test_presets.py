"""Every preset reads a list of its API's shape, and is not fooled by that API's trap."""

import json
import tomllib
from dataclasses import dataclass, field

import pytest

from support import ROOT, Reply, records

PRESETS = {path.stem: tomllib.loads(path.read_text()) for path in (ROOT / "config/contracts").glob("*.toml")}
A, B = records(1, 4), records(4, 6)


@dataclass
class Page:
    """A request and its answer, in which `ORIGIN` stands for the upstream. A text body is XML."""

    target: str
    body: object
    headers: dict = field(default_factory=dict)
    post: dict | None = None
    sends: dict = field(default_factory=dict)
    status: int = 200

    def reply(self, origin):
        is_xml = isinstance(self.body, str)
        text = self.body if is_xml else json.dumps(self.body)
        headers = {name: str(value).replace("ORIGIN", origin) for name, value in self.headers.items()}
        return Reply(text.replace("ORIGIN", origin), headers, self.status, f"application/{'xml' if is_xml else 'json'}")


CASES = {}


def preset(name, pages, verdict, trap, trap_verdict):
    CASES[name] = {"list": (pages, verdict), "trap": (trap, trap_verdict)}


def having(page, /, **members):
    return Page(**vars(page) | {"body": page.body | members})


def keyed(key, rows):
    return [{key: f"k{row['id']}", "size": 1} for row in rows]


def links(**targets):
    return {"Link": ", ".join(f'<ORIGIN{target}>; rel="{rel}"' for rel, target in targets.items())}


def xml(root, *children, **members):
    return f"<{root}>{''.join(f'<{k}>{v}</{k}>' for k, v in members.items())}{''.join(children)}</{root}>"


# Frameworks

one = Page("/o/", {"count": 5, "next": "ORIGIN/o/?page=2", "previous": None, "results": A})
two = Page("/o/?page=2", {"count": 5, "next": None, "previous": "ORIGIN/o/", "results": B})
preset("drf", [one, two], "complete 5/5", [having(one, count=6), two], "incomplete 5/5 total-changed")

one = Page("/o?size=3", {"items": A, "total": 5, "page": 1, "size": 3, "pages": 2})
two = Page("/o?size=3&page=2", one.body | {"items": B, "page": 2})
preset("fastapi-pagination", [one, two], "complete 5/5", [two], "unknown 2/5 joined-midway")

one = Page("/o?limit=3", {"items": A, "total": 5, "limit": 3, "offset": 0})
two = Page("/o?limit=3&offset=3", one.body | {"items": B, "offset": 3})
skip = Page("/o?limit=3&offset=4", one.body | {"items": B[1:], "offset": 4})
preset("fastapi-pagination-offset", [one, two], "complete 5/5", [one, skip], "incomplete 4/5 gap")

cursors = {"total": 5, "current_page": "Pg%3D%3D", "current_page_backwards": "PGk6NA%3D%3D", "previous_page": None}
one = Page("/o", cursors | {"items": A, "next_page": "Pmk6Mw%3D%3D"})
two = Page("/o?cursor=Pmk6Mw%253D%253D", cursors | {"items": B, "previous_page": "PGk6NA%3D%3D", "next_page": None})
preset("fastapi-pagination-cursor", [one, two], "complete 5/5", [two], "unknown 2/5 joined-midway")

meta = {"total": 5, "total_pages": 2, "first_page": 1, "last_page": 2}
one = Page("/o", A, {"X-Pagination": json.dumps(meta | {"page": 1, "next_page": 2})})
two = Page("/o?page=2", B, {"X-Pagination": json.dumps(meta | {"page": 2, "previous_page": 1})})
past = Page("/o?page=3", [], {"X-Pagination": json.dumps(meta)})
preset("flask-smorest", [one, two], "complete 5/5", [one, past], "incomplete 3/5 gap")

meta = {"totalElements": 5, "totalPages": 2, "size": 3}
one = Page("/o", meta | {"content": A, "number": 0, "numberOfElements": 3, "first": True, "last": False})
two = Page("/o?page=1", meta | {"content": B, "number": 1, "numberOfElements": 2, "first": False, "last": True})
preset("spring", [one, two], "complete 5/5", [two], "unknown 2/5 joined-midway")

one = Page("/o", {"_embedded": {"orders": A}, "_links": {"next": {"href": "ORIGIN/o?page=1{&sort}"}}})
one = having(one, page=meta | {"number": 0})
two = Page("/o?page=1", {"_embedded": {"orders": B}, "_links": {"self": {"href": "ORIGIN/o?page=1"}}})
two = having(two, page=meta | {"number": 1})
preset("hal", [one, two], "complete 5/5", [having(one, _links={})], "incomplete 3/5 count-mismatch")

meta = {"per_page": 3, "total": 5, "last_page": 2, "path": "ORIGIN/o"}
one = Page("/o", meta | {"current_page": 1, "data": A, "next_page_url": "ORIGIN/o?page=2", "prev_page_url": None})
two = Page("/o?page=2", meta | {"current_page": 2, "data": B, "next_page_url": None, "prev_page_url": "ORIGIN/o"})
unfiltered = [Page("/o?status=open", one.body), having(two, total=6)]
preset("laravel", [one, two], "complete 5/5", unfiltered, "incomplete 5/6 total-changed")

cats, dogs = ([{"type": kind, "id": id, "attributes": {}} for id in "12"] for kind in ("cats", "dogs"))
one = Page("/o", {"data": cats, "links": {"next": {"href": "ORIGIN/o?page%5Bcursor%5D=x"}}, "meta": {"total": 4}})
two = Page("/o?page%5Bcursor%5D=x", {"data": dogs, "included": A, "links": {"next": None}, "meta": {"total": 4}})
preset("jsonapi", [one, two], "complete 4/4", [having(one, links={})], "incomplete 2/4 count-mismatch")

context = {"@odata.context": "ORIGIN/$metadata#users"}
one = Page("/users", context | {"@odata.count": 5, "@odata.nextLink": "ORIGIN/users?$skiptoken=x", "value": A})
two = Page("/users?$skiptoken=x", context | {"value": B})
preset("odata", [one, two], "complete 5/5", [Page("/users?$top=2", two.body)], "incomplete 2 capped")


def postgrest(count):
    sends, located = {"Prefer": f"count={count}"}, {"Content-Location": "/o"}
    return [
        Page("/o", A, located | {"Content-Range": "0-2/5"}, sends=sends, status=206),
        Page("/o?offset=3", B, located | {"Content-Range": "3-4/5"}, sends=sends, status=206),
    ]


preset("postgrest", postgrest("exact"), "complete 5/5", postgrest("planned"), "more 5")


def connection(nodes, cursor, after):
    query = "query($c: String) { shop { orders(first: 3, after: $c) { totalCount nodes { id } pageInfo { %s } } } }"
    orders = {"totalCount": 5, "nodes": nodes, "pageInfo": {"endCursor": cursor, "hasNextPage": after is None}}
    post = {"query": query % "endCursor hasNextPage", "variables": {"c": after}}
    return Page("/graphql", {"data": {"shop": {"orders": orders}}}, post=post)


one, two = connection(A, "c3", None), connection(B, "c5", "c3")
preset("relay", [one, two], "complete 5/5", [having(one, errors=[{"message": "x"}]), two], "incomplete 5/5 capped")

# Google

one = Page("/v1/orders", {"orders": keyed("name", A), "nextPageToken": "t", "totalSize": 5})
two = Page("/v1/orders?pageToken=t", {"orders": keyed("name", B), "totalSize": 5})
preset("aip-158", [one, two], "complete 5/5", [having(one, unreachable=["eu"]), two], "incomplete 5/5 capped")
masked = Page("/v1/orders?fields=orders", {"orders": keyed("name", A)})
preset("ad-manager", [one, two], "complete 5/5", [masked], "incomplete 3 capped")

one = Page("/files", {"kind": "drive#fileList", "incompleteSearch": False, "files": A, "nextPageToken": "t"})
two = Page("/files?pageToken=t", {"kind": "drive#fileList", "incompleteSearch": False, "files": B})
preset("google-drive", [one, two], "ended 5", [having(one, incompleteSearch=True), two], "incomplete 5 capped")

one = Page("/b/o", {"kind": "storage#objects", "items": A, "nextPageToken": "t"})
two = Page("/b/o?pageToken=t", {"kind": "storage#objects", "prefixes": ["a/"], "items": B})
folded = Page("/b/o", {"kind": "storage#objects", "prefixes": ["a/"], "nextPageToken": "t"})
preset("google-cloud-storage", [one, two], "ended 5", [folded], "more 0")

meta = {"kind": "youtube#searchListResponse", "pageInfo": {"totalResults": 1000000, "resultsPerPage": 3}}
one = Page("/search", meta | {"items": A, "nextPageToken": "t"})
two = Page("/search?pageToken=t", meta | {"items": B, "prevPageToken": "p"})
preset("youtube-search", [one, two], "ended 5", [having(one, items=[])], "more 0")

# Microsoft

one = Page("/users/delta", context | {"value": A, "@odata.nextLink": "ORIGIN/users/delta?$skiptoken=x"})
delta = context | {"value": A[2:] + B, "@odata.deltaLink": "ORIGIN/users/delta?$deltatoken=d"}
latest = Page("/users/delta?$deltaToken=latest", delta | {"value": []})
preset("graph-delta", [one, Page("/users/delta?$skiptoken=x", delta)], "ended 5", [latest], "unknown 0 joined-midway")

one = Page("/vms", {"value": A, "nextLink": "ORIGIN/vms?$skiptoken=x"})
two = Page("/vms?$skiptoken=x", {"value": B, "nextLink": None})
preset("azure-arm", [one, two], "ended 5", [one, having(two, value=A[2:] + B)], "incomplete 5 duplicates")

meta, query = {"totalRecords": 5, "resultTruncated": "false"}, {"query": "Resources"}
one = Page("/resources", meta | {"count": 3, "data": A, "$skipToken": "t"}, post=query)
two = Page("/resources", meta | {"count": 2, "data": B}, post=query | {"options": {"$skipToken": "t"}})
cut = Page("/resources", {"totalRecords": 3, "resultTruncated": "true", "count": 3, "data": A}, post=query)
preset("azure-resource-graph", [one, two], "complete 5/5", [cut], "incomplete 3/3 capped")

entities = [{"PartitionKey": partition, "RowKey": row} for partition in "ab" for row in "12"]
onward = {"x-ms-continuation-NextPartitionKey": "1!b", "x-ms-continuation-NextRowKey": "1!1"}
one = Page("/t()", {"value": entities[:2]}, onward)
two = Page("/t()?NextPartitionKey=1!b&NextRowKey=1!1", {"value": entities[2:]})
preset("azure-table", [one, two], "ended 4", [having(one, value=[])], "more 0")

# AWS


def aws(operation, post, body):
    return Page("/", body, post=post, sends={"X-Amz-Target": operation, "Content-Type": "application/x-amz-json-1.1"})


one = aws("Glue.GetJobs", {}, {"Jobs": A, "NextToken": "t"})
two = aws("Glue.GetJobs", {"NextToken": "t"}, {"Jobs": B})
other = aws("Glue.GetCrawlers", {"NextToken": "t"}, {"Crawlers": B})
preset("aws", [one, two], "ended 5", [one, other], "unknown 2 joined-midway")

scan, key = "DynamoDB_20120810.Scan", {"id": {"S": "a"}, "at": {"N": "3"}}
items = [{"id": {"S": "a"}, "at": {"N": str(number)}} for number in range(1, 6)]
one = aws(scan, {"TableName": "t"}, {"Items": items[:3], "Count": 3, "LastEvaluatedKey": key})
two = aws(scan, {"TableName": "t", "ExclusiveStartKey": dict(reversed(key.items()))}, {"Items": items[3:], "Count": 2})
segment = aws(scan, {"TableName": "t", "Segment": 0, "TotalSegments": 2}, two.body)
preset("dynamodb", [one, two], "ended 5", [segment], "unknown 2 joined-midway")


def log_events(**post):
    events = [{"timestamp": number, "message": "m"} for number in range(3)]
    return [
        aws("Logs_20140328.GetLogEvents", post | sent, {"events": page, "nextForwardToken": token})
        for sent, page, token in [
            ({}, events, "f/1"),
            ({"nextToken": "f/1"}, [], "f/2"),
            ({"nextToken": "f/2"}, [], "f/2"),
        ]
    ]


preset("cloudwatch-logs", log_events(startFromHead=True), "ended 3", log_events(), "unknown 3 joined-midway")


def bucket(target, keys, truncated, **members):
    contents = (xml("Contents", Key=key, Size=1) for key in keys)
    return Page(target, xml("ListBucketResult", *contents, Name="b", MaxKeys=3, IsTruncated=truncated, **members))


one = bucket("/b?list-type=2", "abc", "true", KeyCount=3, NextContinuationToken="t")
two = bucket("/b?list-type=2&continuation-token=t", "d", "false", KeyCount=1, ContinuationToken="t")
preset("s3", [one, two], "ended 4", [bucket("/b?list-type=2&start-after=c", "d", "false")], "unknown 1 joined-midway")

one, two = bucket("/b", "abc", "true", Marker=""), bucket("/b?marker=c", "d", "false", Marker="c")
preset("s3-v1", [one, two], "ended 4", [bucket("/b?max-keys=0", "", "false")], "incomplete 0 capped")

versions = [xml("Version", Key="a", VersionId="v1"), xml("DeleteMarker", Key="a", VersionId="v2")]
markers = {"NextKeyMarker": "a", "NextVersionIdMarker": "v2"}
one = Page("/b?versions", xml("ListVersionsResult", *versions, IsTruncated="true", **markers))
last = xml("ListVersionsResult", xml("Version", Key="a", VersionId="v3"), IsTruncated="false")
two, half = Page("/b?versions&key-marker=a&version-id-marker=v2", last), Page("/b?versions&key-marker=a", last)
preset("s3-versions", [one, two], "ended 3", [one, half], "unknown 1 joined-midway")

# Elasticsearch


def hits(target, post, rows, sort=False, **members):
    found = [{"_index": "i", "_id": str(row["id"])} | ({"sort": [2**62 + row["id"]]} if sort else {}) for row in rows]
    body = {"timed_out": False, "_shards": {"total": 2, "successful": 2}} | members
    return Page(target, body | {"hits": {"total": {"value": 5, "relation": "eq"}, "hits": found}}, post=post)


one, two = hits("/i/_search", {"size": 3}, A), hits("/i/_search", {"size": 3, "from": 3}, B)
shard_down = having(one, _shards={"total": 2, "successful": 1})
preset("elasticsearch", [one, two], "complete 5/5", [shard_down, two], "incomplete 5/5 capped")

steps = [({}, A), ({"search_after": [2**62 + 3]}, B), ({"search_after": [2**62 + 5]}, [])]
pages = [hits("/i/_search", {"size": 3, "sort": ["at"]} | sent, rows, sort=True) for sent, rows in steps]
timed_out = [having(pages[0], timed_out=True), *pages[1:]]
preset("elasticsearch-search-after", pages, "complete 5/5", timed_out, "incomplete 5/5 capped")

one = hits("/i/_search?scroll=1m", {"size": 3}, A, _scroll_id="s")
two, end = (hits("/_search/scroll", {"scroll": "1m", "scroll_id": "s"}, rows, _scroll_id="s") for rows in (B, []))
lost = Page(two.target, {"error": "busy"}, post=two.post, status=503)
preset("elasticsearch-scroll", [one, two, end], "complete 5/5", [one, lost, end], "incomplete 3/5 gap")

one = Page("/2/files/list_folder", {"entries": A, "cursor": "c", "has_more": True}, post={"path": ""})
two = Page("/2/files/list_folder/continue", {"entries": B, "cursor": "d", "has_more": False}, post={"cursor": "c"})
preset("dropbox", [one, two], "ended 5", [two], "unknown 2 joined-midway")

# Code hosts and registries

github = {"X-GitHub-Request-Id": "1"}
one = Page("/repos/o/r/issues", A, github | links(next="/repositories/7/issues?page=2"))
two = Page("/repositories/7/issues?page=2", B, github | links(prev="/repositories/7/issues?page=1"))
hidden = Page("/user/repos", A, github | {"X-GitHub-SSO": "partial-results; organizations=1"})
preset("github", [one, two], "ended 5", [hidden], "incomplete 3 capped")

meta = {"total_count": 5, "incomplete_results": False}
one = Page("/search/issues?q=x", meta | {"items": A}, links(next="/search/issues?q=x&page=2"))
two = Page("/search/issues?q=x&page=2", meta | {"items": B})
preset(
    "github-search", [one, two], "complete 5/5", [having(one, incomplete_results=True), two], "incomplete 5/5 capped"
)

for kind, key, cap in [("commits", "sha", 250), ("files", "filename", 3000)]:
    path = f"/repos/o/r/pulls/1/{kind}"
    one = Page(path, keyed(key, A), github | links(next=f"{path}?page=2"))
    two, full = Page(f"{path}?page=2", keyed(key, B), github), Page(path, keyed(key, records(0, cap)), github)
    preset(f"github-pull-{kind}", [one, two], "ended 5", [full], f"incomplete {cap} capped")

one = Page("/projects", A, links(next="/projects?page=2") | {"X-Total": 5, "X-Per-Page": 3})
two = Page("/projects?page=2", B, {"X-Total": 5, "X-Per-Page": 3})
jump = Page("/projects?pagination=keyset&id_after=3", B)
preset("gitlab", [one, two], "complete 5/5", [jump], "unknown 2 joined-midway")

one, two = Page("/labels?limit=99", A, {"X-Total-Count": 5}), Page("/labels?limit=99&page=2", B, {"X-Total-Count": 5})
preset("gitea", [one, two], "complete 5/5", [one], "more 3/5")

one = Page("/v2/app/tags/list?n=2", {"name": "app", "tags": ["a", "b"]}, links(next="/v2/app/tags/list?n=2&last=b"))
two = Page("/v2/app/tags/list?n=2&last=b", {"name": "app", "tags": ["c"]})
preset("oci", [one, two], "ended 3", [Page(one.target, one.body)], "more 2")

pods = [{"metadata": {"uid": f"u{number}", "name": "pod"}} for number in range(5)]
for name, meta, key, rows in [
    ("kubernetes", {"kind": "PodList", "apiVersion": "v1"}, "items", pods),
    ("kubernetes-table", {"kind": "Table", "apiVersion": "meta.k8s.io/v1"}, "rows", [{"object": pod} for pod in pods]),
]:
    one = Page("/pods?limit=3", meta | {"metadata": {"continue": "t", "remainingItemCount": 9}, key: rows[:3]})
    two = Page("/pods?limit=3&continue=t", meta | {"metadata": {"continue": ""}, key: rows[3:]})
    gone = Page(two.target, {"kind": "Status", "metadata": {"continue": "fresh"}, "code": 410}, status=410)
    resumed = Page("/pods?limit=3&continue=fresh", two.body)
    preset(name, [one, two], "ended 5", [one, gone, resumed], "unknown 2 joined-midway")

# Services

meta = {"object": "list", "url": "/v1/charges"}
one = Page("/v1/charges", meta | {"data": keyed("id", A), "has_more": True})
two = Page("/v1/charges?starting_after=k3", meta | {"data": keyed("id", B), "has_more": False})
preset("stripe", [one, two], "ended 5", [Page("/v1/charges?ending_before=k9", two.body)], "unknown 2 joined-midway")

meta = {"object": "search_result", "total_count": 5}
one = Page("/search?query=x", meta | {"data": A, "has_more": True, "next_page": "WzE2"})
two = Page("/search?query=x&page=WzE2", meta | {"data": B, "has_more": False, "next_page": None})
floor = [having(page, total_count=10000) for page in (one, two)]
preset("stripe-search", [one, two], "complete 5/5", floor, "incomplete 5 count-mismatch")

for name, meta, after, before in [
    ("openai", {"object": "list"}, "after", "before"),
    ("anthropic", {}, "after_id", "before_id"),
]:
    one = Page("/v1/files", meta | {"data": keyed("id", A), "first_id": "k1", "last_id": "k3", "has_more": True})
    last = meta | {"data": keyed("id", B), "first_id": "k4", "last_id": "k5", "has_more": False}
    backwards = Page(f"/v1/files?{before}=k6", last)
    preset(name, [one, Page(f"/v1/files?{after}=k3", last)], "ended 5", [backwards], "unknown 2 joined-midway")

one = Page("/users.list", {"ok": True, "members": A, "response_metadata": {"next_cursor": "t"}})
two = Page("/users.list?cursor=t", {"ok": True, "members": B, "response_metadata": {"next_cursor": ""}})
refused = Page(two.target, {"ok": False, "error": "ratelimited"})
preset("slack", [one, two], "ended 5", [one, refused], "incomplete 3 mid-chain-error")

one = Page("/query", {"object": "list", "results": A, "next_cursor": "t", "has_more": True}, post={})
two = Page(
    "/query", {"object": "list", "results": B, "next_cursor": None, "has_more": False}, post={"start_cursor": "t"}
)
preset(
    "notion", [one, two], "ended 5", [one, having(two, request_status={"type": "incomplete"})], "incomplete 5 capped"
)

one = Page("/search?maxResults=999", {"startAt": 0, "maxResults": 3, "total": 5, "issues": A})
two = Page("/search?maxResults=999&startAt=3", {"startAt": 3, "maxResults": 3, "total": 5, "issues": B})
preset("jira", [one, two], "complete 5/5", [one, having(two, total=4, issues=B[1:])], "incomplete 4/4 total-changed")

one = Page("/search/jql", {"issues": A, "nextPageToken": "t", "isLast": False})
two = Page("/search/jql?nextPageToken=t", {"issues": B, "isLast": True})
preset("jira-jql", [one, two], "ended 5", [having(one, issues=[])], "more 0")

one = Page("/pages", {"results": A, "size": 3, "_links": {"base": "ORIGIN", "next": "/pages?cursor=t"}})
two = Page("/pages?cursor=t", {"results": B, "size": 2, "_links": {"base": "ORIGIN"}})
preset("confluence", [one, two], "ended 5", [one], "more 3")


def tickets(target, rows, cursor, more):
    onward = {"next": f"ORIGIN/tickets?page%5Bafter%5D={cursor}"}
    return Page(target, {"tickets": rows, "meta": {"has_more": more, "after_cursor": cursor}, "links": onward})


pages = [tickets("/tickets", A, "t", True), tickets("/tickets?page%5Bafter%5D=t", B, "u", False)]
search = Page("/search", {"results": A, "next_page": None, "previous_page": None, "count": 5})
preset("zendesk", pages, "ended 5", [search], "incomplete 3/5 count-mismatch")

one = Page("/export", {"tickets": A, "after_url": "ORIGIN/export?cursor=t", "end_of_stream": False})
two = Page("/export?cursor=t", {"tickets": B, "after_url": "ORIGIN/export?cursor=u", "end_of_stream": True})
preset("zendesk-incremental", [one, two], "ended 5", [one, having(two, tickets=A[2:] + B)], "ended 5")

one = Page("/query?q=x", {"totalSize": 5, "done": False, "nextRecordsUrl": "/query/01g-3", "records": keyed("Id", A)})
two = Page("/query/01g-3", {"totalSize": 5, "done": True, "records": keyed("Id", B)})
inner = [{"Id": "k4"}, {"Id": "k5", "Contacts": {"done": False, "nextRecordsUrl": "/query/02g-9", "records": []}}]
preset("salesforce", [one, two], "complete 5/5", [one, having(two, records=inner)], "incomplete 5/5 capped")

one = Page("/search", {"total": 5, "results": A, "paging": {"next": {"after": "3"}}}, post={"limit": 3})
two = Page("/search", {"total": 5, "results": B}, post={"limit": 3, "after": "3"})
refused = Page("/search", {"status": "error"}, post=two.post, status=400)
preset("hubspot", [one, two], "complete 5/5", [one, refused], "incomplete 3/5 mid-chain-error")

one = Page("/list", {"tools": keyed("name", A), "nextCursor": ""}, post={})
two = Page("/list", {"tools": keyed("name", B)}, post={"cursor": ""})
preset("mcp-list", [one, two], "ended 5", [two], "unknown 2 joined-midway")

onward = links(previous="/admin/orders.json?page_info=p", next="/admin/orders.json?page_info=t")
one = Page("/admin/orders.json?since_id=0", {"orders": A}, onward)
two = Page("/admin/orders.json?page_info=t", {"orders": B}, links(previous="/admin/orders.json?page_info=q"))
jump = Page("/admin/orders.json?since_id=0&page_info=z", {"orders": B})
preset("shopify", [one, two], "ended 5", [jump], "unknown 2 joined-midway")

one, two = Page("/users", A, links(self="/users", next="/users?after=t")), Page("/users?after=t", B)
preset("okta", [one, two], "ended 5", [two], "unknown 2 joined-midway")

one = Page("/api/v1/logs", keyed("uuid", A), links(self="/api/v1/logs", next="/api/v1/logs?after=t"))
two = Page("/api/v1/logs?after=t", [], links(self="/api/v1/logs?after=t", next="/api/v1/logs?after=u"))
preset("okta-log", [one, two], "ended 3", [one], "more 3")


def sentry(target, rows, cursor, previous, more):
    ahead = f'<ORIGIN/issues/?cursor={cursor}>; rel="next"; results="{more}"'
    return Page(target, rows, {"Link": f'<ORIGIN/issues/?cursor=0:0:1>; rel="previous"; results="{previous}", {ahead}'})


one, two = sentry("/issues/", A, "0:3:0", "false", "true"), sentry("/issues/?cursor=0:3:0", B, "0:6:0", "true", "false")
preset("sentry", [one, two], "ended 5", [two], "unknown 2 joined-midway")

one = Page("/home", A, links(next="/home?max_id=3", prev="/home?min_id=1"))
two = Page("/home?max_id=3", B, links(prev="/home?min_id=4"))
preset("mastodon", [one, two], "ended 5", [Page("/home?since_id=3", B, two.headers)], "unknown 2 joined-midway")

one = Page("/linodes", {"data": A, "page": 1, "pages": 2, "results": 5})
two = Page("/linodes?page=2", {"data": B, "page": 2, "pages": 2, "results": 5})
filtered = Page(two.target, two.body, sends={"X-Filter": '{"region": "eu"}'})
preset("linode", [one, two], "complete 5/5", [one, filtered], "unknown 2/5 joined-midway")

# Open data and standards

meta = {"ok": True, "truncated": False, "count": 5}
one = Page("/db/t.json", meta | {"rows": A, "next": "3", "next_url": "ORIGIN/db/t.json?_next=3"})
two = Page("/db/t.json?_next=3", meta | {"rows": B, "next": None, "next_url": None})
sql = Page("/db.json?sql=x", {"ok": True, "truncated": True, "rows": A})
preset("datasette", [one, two], "complete 5/5", [sql], "incomplete 3 capped")

meta = {"resourceType": "Bundle", "type": "searchset", "total": 5}
included, outcome = ({"fullUrl": mode, "search": {"mode": mode}} for mode in ("include", "outcome"))
onward = [{"relation": "self", "url": "ORIGIN/Patient"}, {"relation": "next", "url": "ORIGIN/?_getpages=t"}]
one = Page("/Patient", meta | {"link": onward, "entry": [*keyed("fullUrl", A), included]})
two = Page("/?_getpages=t", meta | {"link": [], "entry": keyed("fullUrl", B)})
warned = having(two, entry=[*keyed("fullUrl", B), outcome])
preset("fhir", [one, two], "complete 5/5", [one, warned], "incomplete 5/5 capped")

meta = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:ListResponse"], "totalResults": 5}
one = Page("/Users", meta | {"startIndex": 1, "itemsPerPage": 3, "Resources": A})
two = Page("/Users?startIndex=4", meta | {"startIndex": 4, "itemsPerPage": 2, "Resources": B})
preset("scim", [one, two], "complete 5/5", [Page("/Users?count=0", meta)], "more 0/5")


def wiki(rows):
    return {"query": {"pages": {str(row["id"]): {"pageid": row["id"], "title": row["name"]} for row in rows}}}


generator = "/api.php?action=query&generator=allpages"
one = Page(generator, {"continue": {"gapcontinue": "D", "continue": "gapcontinue||"}} | wiki(A))
two = Page(f"{generator}&gapcontinue=D&continue=gapcontinue%7C%7C", {"batchcomplete": ""} | wiki(B))
refused = Page(two.target, {"error": {"code": "maxlag"}})
preset("mediawiki", [one, two], "ended 5", [one, refused], "incomplete 3 mid-chain-error")

one = Page("/granules", {"feed": {"entry": A}}, {"CMR-Hits": 5, "CMR-Search-After": '["a",3]'})
two = Page("/granules", {"feed": {"entry": B}}, {"CMR-Hits": 5}, sends={"CMR-Search-After": '["a",3]'})
preset("nasa-cmr", [one, two], "complete 5/5", [two], "unknown 2/5 joined-midway")


def harvest(names, token):
    found = (xml("record", xml("header", identifier=name)) for name in names)
    token = f'<resumptionToken completeListSize="3">{token}</resumptionToken>'
    return xml("OAI-PMH", xml("ListRecords", *found, token), responseDate="2020-01-01")


one = Page("/oai?verb=ListRecords&metadataPrefix=dc", harvest("ab", "t"))
two = Page("/oai?verb=ListRecords&resumptionToken=t", harvest("c", ""))
expired = Page(two.target, xml("OAI-PMH", '<error code="badResumptionToken"/>', responseDate="2020-01-01"))
preset("oai-pmh", [one, two], "complete 3/3", [one, expired], "incomplete 2/3 mid-chain-error")

onward = [{"rel": "next", "href": "ORIGIN/search", "method": "POST", "body": {"token": "next:3"}}]
one = Page("/search", {"features": A, "numberMatched": 5, "links": onward}, post={"limit": 3})
two = Page("/search", {"features": B, "numberMatched": 5, "links": []}, post={"limit": 3, "token": "next:3"})
preset("stac", [one, two], "complete 5/5", [one, having(two, features=B[1:])], "incomplete 4/5 count-mismatch")


def read(upstream, proxy, pages):
    upstream.on("*", *(page.reply(upstream.url) for page in pages))
    return [
        proxy.request("GET" if each.post is None else "POST", each.target, each.sends, json=each.post) for each in pages
    ]


WAYS = [(name, way) for name in sorted(CASES) for way in ("named", "auto") if way == "named" or "when" in PRESETS[name]]


def test_every_preset_has_a_case_and_a_row_in_the_manual():
    assert set(CASES) == set(PRESETS)
    manual = (ROOT / "docs/contracts.md").read_text()
    for name, keys in PRESETS.items():
        assert f"| `{name}` | {keys['description']} | {'`auto`' if 'when' in keys else 'name'} |" in manual


@pytest.mark.parametrize(("name", "way"), WAYS)
def test_a_preset_reads_its_list_and_sees_its_trap(upstream, start_proxy, name, way):
    proxy = start_proxy(upstream.url, contract=name if way == "named" else "auto")
    pages, verdict = CASES[name]["list"]
    answers = read(upstream, proxy.session("list"), pages)
    assert [(each.state, each.flags) for each in answers[:-1]] == [("more", set())] * (len(pages) - 1)
    assert answers[-1].verdict == verdict
    assert {each.headers["X-Pagination-Contract"] for each in answers} == {name}

    pages, verdict = CASES[name]["trap"]
    assert read(upstream, proxy.session("trap"), pages)[-1].verdict == verdict


def test_a_named_preset_covers_a_page_that_auto_could_not_tell(upstream, start_proxy):
    upstream.on("/contacts", {"results": A})
    assert start_proxy(upstream.url, contract="hubspot").get("/contacts").verdict == "ended 3"


def test_one_slice_of_a_scroll_is_not_the_list(upstream, proxy):
    first, *rest = CASES["elasticsearch-scroll"]["list"][0]
    sliced = Page(first.target, first.body, post={"slice": {"id": 0, "max": 2}})
    assert read(upstream, proxy, [sliced, *rest])[-1].verdict == "unknown 5/5 joined-midway"
