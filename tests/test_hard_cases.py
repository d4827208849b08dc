"""Exchanges that invite a false claim, a false alarm or the refusal of lawful traffic."""

import json

import pytest

from support import Reply, link, run_pagewarden


def rows(*ids):
    return [{"id": each} for each in ids]


def page(*ids, **members):
    return {"items": rows(*ids)} | members


def typed(*ids, next):
    data = [{"type": "a", "id": str(each), "attributes": {}} for each in ids]
    return {"data": data, "meta": {"total": 4}, "links": {"next": next}}


def read(upstream, proxy, steps):
    """A step is a target, or a target and a body to post, and then the upstream's reply."""
    upstream.on("*", *(reply for *_, reply in steps))
    answers = [proxy.post(*request) if len(request) == 2 else proxy.get(*request) for *request, _ in steps]
    assert [answer.status for answer in answers] == [200] * len(steps)
    return answers


TOKEN = ("/x", page(1, 2, next_cursor="a"))
COUNTED = ("/x", page(1, 2, 3, total=5, next_cursor="a"))
SEARCH = ("/s", {"q": "a"}, page(1, 2, total=4, next="/s?cursor=a"))
SCROLL = ("/scroll/abc", page(1, 2, next="/scroll/abc"))
CHANGED = [{"id": 3, "v": 1}, {"id": 3, "v": 2}]
COMPOUND = [{"id": number, "line": line} for number in range(9) for line in range(1 + (number < 2))]

CASES = {
    "link-with-another-body": (
        [SEARCH, ("/s?cursor=a", {"q": "b"}, page(13, 14, total=4, next=None))],
        "unknown 2/4 joined-midway",
    ),
    "link-with-the-same-body": ([SEARCH, ("/s?cursor=a", {"q": "a"}, page(3, 4, total=4, next=None))], "complete 4/4"),
    "link-with-no-body": ([SEARCH, ("/s?cursor=a", page(3, 4, total=4, next=None))], "complete 4/4"),
    "duplicate-alone-on-a-typed-page": (
        [("/x", typed(1, 2, 3, next="/x?cursor=a")), ("/x?cursor=a", typed(3, next=None))],
        "incomplete 3/4 count-mismatch duplicates",
    ),
    "later-page-of-one-id": (
        [COUNTED, ("/x?cursor=a", page(total=5, next_cursor=None, items=CHANGED))],
        "incomplete 3/5 count-mismatch duplicates",
    ),
    "later-page-with-a-null-id": (
        [COUNTED, ("/x?cursor=a", page(None, 3, total=5, next_cursor=None))],
        "incomplete 4/5 count-mismatch duplicates",
    ),
    "id-that-is-part-of-a-key": ([("/x", page(total=11, next=None, items=COMPOUND))], "complete 11/11"),
    "one-changed-duplicate": (
        [("/x", page(total=4, next=None, items=rows(1, 2) + CHANGED))],
        "incomplete 3/4 count-mismatch",
    ),
    "late-flag": ([TOKEN, ("/x?cursor=a", page(3, has_more=True, next_cursor=None))], "more 3"),
    "late-total": ([TOKEN, ("/x?cursor=a", page(3, total=50, next_cursor=None))], "incomplete 3 count-mismatch"),
    "late-total-in-a-header": (
        [TOKEN, ("/x?cursor=a", Reply(page(3), {"X-Total-Count": 50}))],
        "incomplete 3 count-mismatch",
    ),
    "late-total-proves-nothing": ([TOKEN, ("/x?cursor=a", page(3, total=3, next_cursor=None))], "ended 3"),
    "respelled-token": ([TOKEN, ("/x?cursor=a", page(3, nextCursor="b"))], "more 3"),
    "respelled-token-followed": (
        [TOKEN, ("/x?cursor=a", page(3, nextCursor="b")), ("/x?cursor=b", page(4, nextCursor=None))],
        "ended 4",
    ),
    "empty-offset-that-promises-more": (
        [
            ("/x", page(1, 2, has_more=True, next="/x?offset=2")),
            ("/x?offset=2", page(has_more=True, next="/x?offset=2")),
        ],
        "more 2",
    ),
    "empty-first-page-that-promises-more": ([("/x", page(has_more=True, next="/x"))], "more 0"),
    "skip-under-a-name-of-the-api": (
        [("/x", page(1, 2, next="/x?zz=a")), ("/x?zz=c", page(7, next=None))],
        "unknown 1 joined-midway",
    ),
    "link-under-a-name-of-the-api": ([("/x", page(1, 2, next="/x?zz=a")), ("/x?zz=a", page(3, next=None))], "ended 3"),
    "page-in-the-path": ([("/x/page/3", page(5, next=None))], "unknown 1 joined-midway"),
    "position-under-a-preset": (
        [("/x?resume=c", Reply(rows(7), {"X-GitHub-Request-Id": "1"}))],
        "unknown 1 joined-midway",
    ),
    "descending-offsets": (
        [
            ("/x", page(9, 8, next="/x?offset=8")),
            ("/x?offset=8", page(7, 6, next="/x?offset=6")),
            ("/x?offset=6", page(5, next=None)),
        ],
        "ended 5",
    ),
    "descending-pages": (
        [
            ("/x?page=3", page(9, 8, next="/x?page=2")),
            ("/x?page=2", page(7, 6, next="/x?page=1")),
            ("/x?page=1", page(5, next=None)),
        ],
        "unknown 5 joined-midway",
    ),
    "ids-as-offsets": (
        [
            ("/x?limit=2", page(10, 20, next="/x?limit=2&offset=20")),
            ("/x?limit=2&offset=20", page(30, 40, next="/x?limit=2&offset=40")),
            ("/x?limit=2&offset=40", page(50, next=None)),
        ],
        "ended 5",
    ),
    "ids-that-first-look-like-offsets": (
        [
            ("/x?limit=2", page(1, 2, next="/x?limit=2&offset=2")),
            ("/x?limit=2&offset=2", page(3, 7, next="/x?limit=2&offset=7")),
            ("/x?limit=2&offset=7", page(8, next=None)),
        ],
        "ended 5",
    ),
    "link-that-leaps-a-page": (
        [("/x", page(1, 2, total=5, next="/x?page=3")), ("/x?page=3", page(5, total=5, next=None))],
        "incomplete 3/5 count-mismatch gap",
    ),
    "link-back-to-a-page-read": (
        [
            ("/x", page(1, 2, next="/x?page=2")),
            ("/x?page=2", page(3, 4, next="/x?page=3")),
            ("/x?page=3", page(5, 6, next="/x?page=2")),
        ],
        "incomplete 6 repeated-cursor",
    ),
    "scroll-by-path": (
        [SCROLL, ("/scroll/abc", page(3, next="/scroll/abc")), ("/scroll/abc", page(next="/scroll/abc"))],
        "ended 3",
    ),
    "stuck-scroll-by-path": ([SCROLL, SCROLL], "incomplete 2 repeated-cursor"),
    "error-after-a-page-with-no-array": (
        [("/x", {"next_cursor": "a"}), ("/x?cursor=a", {"detail": [{"msg": "bad"}]})],
        "incomplete 0 mid-chain-error",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_last_verdict(upstream, proxy, case):
    steps, verdict = CASES[case]
    assert read(upstream, proxy, steps)[-1].verdict == verdict


def test_a_thing_that_links_to_the_next_thing_is_no_list(upstream, proxy):
    headers = link("http://127.0.0.1:9/posts/8")
    answer = proxy.get(upstream.on("/posts/7", Reply({"id": 7, "title": "t", "tags": ["a", "b"]}, headers)))
    assert (answer.verdict, answer.headers["Link"]) == (None, headers["Link"])


def connection(cursor, *ids):
    return {"data": {"things": {"nodes": rows(*ids), "pageInfo": {"hasNextPage": bool(cursor), "endCursor": cursor}}}}


def query(arguments):
    return {"query": f"{{ things(input: {{{arguments}}}) {{ nodes {{ id }} pageInfo {{ hasNextPage endCursor }} }} }}"}


@pytest.mark.parametrize(("after", "verdict"), [("a", "ended 3"), ("c", "unknown 1 joined-midway")])
def test_a_cursor_in_an_input_object(upstream, proxy, after, verdict):
    first = ("/graphql", query("first: 2"), connection("a", 1, 2))
    second = ("/graphql", query(f'first: 2, after: "{after}"'), connection(None, 3))
    assert read(upstream, proxy, [first, second])[-1].verdict == verdict


def collect(proxy, target, body):
    return proxy.post(target, body, {"X-Pagination-Collect": "all"}).json["_pagination"]["state"]


def test_collect_writes_a_cursor_into_an_input_object(upstream, proxy):
    upstream.on("/graphql", connection("a", 1, 2), connection(None, 3))
    assert collect(proxy, "/graphql", query("first: 2")) == "ended"
    assert 'input: {after: "a", first: 2}' in upstream.requests[-1].json["query"]


def test_collect_follows_a_scroll_to_its_own_path(upstream, proxy):
    def hits(*ids):
        found = [{"_index": "i", "_id": each} for each in ids]
        return {"_scroll_id": "s", "hits": {"total": {"value": 3, "relation": "eq"}, "hits": found}}

    upstream.on("*", hits("a", "b"), hits("c"), hits())
    assert collect(proxy, "/i/_search?scroll=1m&q=x", {"size": 2}) == "complete"
    followed = [(each.method, each.target, each.json) for each in upstream.requests[1:]]
    assert followed == [("POST", "/_search/scroll?scroll=1m", {"scroll_id": "s"})] * 2


def test_collect_adds_to_the_path_once(upstream, proxy):
    upstream.on("*", *({"entries": rows(n), "cursor": f"c{n}", "has_more": n < 3} for n in (1, 2, 3)))
    assert collect(proxy, "/2/files/list_folder", {"path": ""}) == "ended"
    assert (upstream.targets[-1], upstream.requests[-1].json) == ("/2/files/list_folder/continue", {"cursor": "c2"})


def test_probe_drops_the_filters_of_a_harvest(upstream):
    def harvest(name, token):
        found = f"<record><header><identifier>{name}</identifier></header></record>"
        listed = f"<ListRecords>{found}<resumptionToken>{token}</resumptionToken></ListRecords>"
        return Reply(f"<OAI-PMH><responseDate>2020-01-01</responseDate>{listed}</OAI-PMH>", type="text/xml")

    first = upstream.on("/oai?verb=ListRecords&metadataPrefix=dc", harvest("a", "t"))
    upstream.on("/oai?verb=ListRecords&resumptionToken=t", harvest("b", ""))
    report = json.loads(run_pagewarden("probe", upstream.url + first, "--json").stdout)
    assert (report["state"], report["records_seen"]) == ("ended", 2)


@pytest.mark.parametrize("target", ["/orders/7", "/health"])
def test_no_count_request_for_what_is_no_list(upstream, start_proxy, target):
    config = f"""
        [contracts.counted]
        when = "request:path matches /orders*"
        records = "orders"
        count = {{ path = "{{path}}/count" }}
        [[route]]
        upstream = "{upstream.url}"
        contract = "counted"
    """
    start_proxy(config=config).get(upstream.on(target, {"id": 7}))
    assert upstream.targets == [target]


def test_a_named_preset_gives_way_to_other_signs_of_paging(upstream, start_proxy):
    upstream.on("/contacts", {"results": rows(1, 2), "hasMore": True})
    assert start_proxy(upstream.url, contract="hubspot").get("/contacts").verdict == "more 2"


@pytest.mark.parametrize(("arguments", "hint"), [(["c.toml"], "--config c.toml"), (["chek", "c.toml"], "`check`")])
def test_a_mistyped_command_line_gets_a_hint(arguments, hint):
    result = run_pagewarden(*arguments)
    assert result.returncode == 1 and hint in result.stderr
