"""Contracts written in a configuration file, key by key, and GraphQL and XML."""

import pytest

from support import Reply, records, run_pagewarden, split

TOKEN = 'records = "rows"\nnext = "mark"\nsend = "query:at"\n'
A, B = split(3, 2)


@pytest.fixture
def under(upstream, start_proxy):
    """`under(keys)` starts a proxy whose one route has this contract."""

    def start(keys, route=""):
        tables = f'[contracts.api]\n{keys}\n[[route]]\nupstream = "{upstream.url}"\ncontract = "api"\n'
        return start_proxy(config=tables + route)

    return start


def two_pages(upstream, first=None, last=None):
    upstream.on(
        "/items",
        lambda sent: {"rows": B} | (last or {}) if "at" in sent.query else {"rows": A, "mark": "m"} | (first or {}),
    )
    return "/items"


@pytest.mark.parametrize(
    ("keys", "first", "last", "verdict"),
    [
        ("", {}, {}, "ended 5"),
        ('total = "n"', {"n": 5}, {"n": 5}, "complete 5/5"),
        ('total = "n"', {"n": "5"}, {}, "complete 5/5"),
        ('total = "n"', {"n": 6}, {"n": 6}, "incomplete 5/6 count-mismatch"),
        ('total = "n"', {"n": 4}, {"n": 4}, "incomplete 5/4 count-mismatch"),
        ('total = "n"', {"n": -1}, {"n": -1}, "ended 5"),
        ('total = "n"\ntotal_kind = "estimate"', {"n": 5}, {"n": 5}, "ended 5"),
        ('total = "n"\nestimate = "rough == true"', {"n": 9, "rough": True}, {"n": 9, "rough": True}, "ended 5"),
        ('total = "n"\ntotal_kind = "floor"', {"n": 5}, {"n": 5}, "ended 5"),
        ('total = "n"\ntotal_kind = "floor"', {"n": 4}, {"n": 4}, "ended 5"),
        ('total = "n"\nfloor = "n >= 6"', {"n": 6}, {"n": 6}, "incomplete 5 count-mismatch"),
        ('total = "n"\ntotal_kind = "unproven"', {"n": 3}, {"n": 2}, "ended 5"),
        ('total = "n"\ntotal_kind = "unproven"', {"n": 5}, {"n": 5}, "complete 5/5"),
        ('remaining = "left"', {"left": 2}, {"left": 0}, "complete 5/5"),
        ('remaining = "left"', {"left": 3}, {"left": 0}, "incomplete 5/6 count-mismatch"),
        ('remaining = "left"', {"left": 2}, {"left": 1}, "more 5/5"),
        ("cap = 5", {}, {}, "incomplete 5 capped"),
        ("cap = 6", {}, {}, "ended 5"),
        ('cap = 5\ntotal = "n"', {"n": 5}, {}, "complete 5/5"),
        ('cut.slow = "slow == true"\ntotal = "n"', {"n": 5, "slow": True}, {}, "incomplete 5/5 capped"),
        ("", {"incomplete_results": True}, {}, "incomplete 5 capped"),
        ('ok = "code == 0"', {"code": 0}, {"code": 7}, "incomplete 3 mid-chain-error"),
        ("", {}, {"rows": [], "error": "quota"}, "incomplete 3 mid-chain-error"),
        ("", {}, {"success": False}, "incomplete 3 mid-chain-error"),
        ("", {}, {"rows": "unavailable"}, "incomplete 3 mid-chain-error"),
        ("", {}, {"error": None, "errors": []}, "ended 5"),
        ('end = "done == true"', {"done": False}, {"done": True, "mark": "z"}, "ended 5"),
        ('more = "go"', {"go": True}, {"go": False, "mark": "z"}, "ended 5"),
        ('more = "go"', {"go": True}, {"go": True}, "more 5"),
        ('start = "query:whole == 1"', {}, {}, "unknown 5 joined-midway"),
        ("", {}, {"mark": ""}, "ended 5"),
        ("empty_token = true", {}, {"mark": ""}, "more 5"),
        ("overlap = true", {}, {"rows": A[2:] + B}, "ended 5"),
        ('id = "name"', {}, {"rows": [{"id": 9, "name": "record 0"}]}, "incomplete 3 duplicates"),
        ('id = ["id", "name"]', {}, {"rows": [{"id": 0, "name": "other"}]}, "ended 4"),
        ('sequence = "id"', {}, {}, "ended 5"),
        ('sequence = "id"', {}, {"rows": records(4, 6)}, "incomplete 5 gap"),
        ('sequence = "id"', {"rows": [A[0], A[2]]}, {}, "incomplete 4 gap"),
        ('sequence = "id"', {"rows": records(2, 5)[::-1]}, {"rows": records(0, 2)[::-1]}, "ended 5"),
    ],
)
def test_keys(upstream, under, keys, first, last, verdict):
    proxy = under(TOKEN + keys)
    page = proxy.get(two_pages(upstream, first, last))
    assert (page.state, page.next) == ("more", f"{proxy.url}/items?at=m")
    assert proxy.get(page.next).verdict == verdict


def test_what_remains_is_no_total_unless_the_page_is_the_first(upstream, under):
    proxy = under(TOKEN + 'remaining = "left"')
    upstream.on("/items", {"rows": B, "left": 0, "has_previous": True})
    assert [proxy.get(target).verdict for target in ("/items", "/items?at=z")] == ["unknown 2 joined-midway"] * 2


def test_a_token_in_headers(upstream, under):
    proxy = under('records = "."\nnext = "header:x-mark"\nsend = "header:x-at"\ntotal = "header:x-meta.n"')
    upstream.on("/items", Reply(A, {"X-Mark": "m", "X-Meta": '{"n": 5}'}), B)
    first = proxy.get("/items")
    assert (first.verdict, first.next) == ("more 3/5", None)
    assert proxy.get("/items", {"X-At": "m"}).verdict == "complete 5/5"


def test_a_structured_token_in_a_nested_body(upstream, under):
    proxy = under('records = "rows"\nnext = "mark"\nsend = "body:paging.at"')
    upstream.on("/search", {"rows": A, "mark": {"a": 1, "b": [2]}}, {"rows": B})
    proxy.post("/search", {"q": "x"})
    paging = {"paging": {"at": {"b": [2], "a": 1}}}
    assert proxy.post("/search", paging | {"q": "y"}).verdict == "unknown 2 joined-midway"
    assert proxy.post("/search", paging | {"q": "x"}).verdict == "ended 5"


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [("", "unknown 2 joined-midway"), ('ignore = "query:trace"', "ended 5"), ("token_names_list = true", "ended 5")],
)
def test_what_may_change_within_a_list(upstream, under, keys, verdict):
    proxy = under(TOKEN + keys)
    proxy.get(two_pages(upstream) + "?trace=1")
    assert proxy.get("/items?trace=2&at=m").verdict == verdict


def test_a_named_header_is_part_of_the_list(upstream, under):
    proxy = under(TOKEN + 'headers = "X-Tenant"')
    proxy.get(two_pages(upstream), {"X-Tenant": "a"})
    verdicts = [proxy.get("/items?at=m", {"X-Tenant": tenant}).verdict for tenant in "ba"]
    assert verdicts == ["unknown 2 joined-midway", "ended 5"]


def test_a_numbered_list_stops_at_its_cap(upstream, under):
    proxy = under('records = "rows"\nnext = { offset = 0 }\nsend = "query:at"\ntotal = "n"\ncap = 5')
    assert proxy.verdicts(two_pages(upstream, {"n": 9}, {"n": 9})) == ["more 3/9", "incomplete 5/9 capped"]


def test_when_limits_a_contract(upstream, under):
    proxy = under(TOKEN + 'when = "query:view == all"')
    assert [proxy.get(two_pages(upstream) + query).verdict for query in ("", "?view=all")] == [None, "more 3"]


def test_extends_takes_the_keys_left_out(upstream, under):
    proxy = under('extends = "drf"\ntotal = "matches"')
    page = proxy.get(upstream.on("/items", {"results": A, "next": None, "count": 9, "matches": 3}))
    assert (page.verdict, page.headers["X-Pagination-Contract"]) == ("complete 3/3", "api")


def test_each_path_can_have_its_own_contract_or_none(upstream, under):
    names = {"/a": "drf", "/b": "none", "/c": "auto"}
    proxy = under(TOKEN, "".join(f'[[route.rule]]\npath = "{k}"\ncontract = "{v}"\n' for k, v in names.items()))
    upstream.on("/a", {"results": A, "next": None, "previous": None})
    upstream.on("*", {"rows": A, "has_more": False})
    used = [proxy.get(path).headers["X-Pagination-Contract"] for path in ("/a", "/b", "/c", "/d")]
    assert used == ["drf", None, "auto", "api"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('record = "rows"', "`records`"),
        ('extends = "dfr"', "dfr"),
        ("next = { page = 1 }", "needs `send`"),
        ('total = "cookie:n"', "not a selector"),
        ('end = "done is true"', "not a condition"),
    ],
)
def test_a_wrong_contract_is_explained(config_file, keys, complaint):
    result = run_pagewarden(
        "check", config_file(f'[contracts.api]\n{keys}\n[[route]]\nupstream = "http://127.0.0.1:1"')
    )
    assert result.returncode == 1
    assert complaint in result.stderr


COUNTED = TOKEN + 'size = "query:limit"\ncount = { path = "{path}/count", total = "n" }'
BUSY = Reply({"n": 5}, status=503)


@pytest.mark.parametrize(
    ("before", "after", "state", "flags"),
    [
        ({"n": 5}, {"n": 5}, "complete", set()),
        ({"n": 6}, {"n": 6}, "incomplete", {"count-mismatch"}),
        ({"n": 6}, {"n": 5}, "incomplete", {"total-changed"}),
        ({"n": 5}, {"n": 6}, "incomplete", {"total-changed"}),
        (BUSY, {"n": 5}, "ended", set()),
        ({"n": 5}, BUSY, "ended", set()),
        ({"n": "many"}, {"n": "many"}, "ended", set()),
    ],
)
def test_a_count_request_is_a_witness_at_both_ends(upstream, under, before, after, state, flags):
    upstream.on("/items/count", before, after)
    last = under(COUNTED).walk(two_pages(upstream))[-1]
    assert (last.status, last.state, last.flags) == (200, state, flags)


def test_a_write_is_not_counted(upstream, under):
    upstream.on("/items", Reply({"id": 1}, status=201))
    under(TOKEN + 'count = { query = "count=true" }').post("/items", {"name": "new"})
    assert upstream.targets == ["/items"]


def test_a_count_request_has_the_credential_and_the_filters(upstream, under):
    upstream.on("/items/count", {"n": 5})
    under(COUNTED).with_headers({"Authorization": "Bearer t"}).walk(two_pages(upstream) + "?status=open&limit=3")
    count, page = "/items/count?status=open", "/items?status=open&limit=3"
    assert upstream.targets == [count, page, page + "&at=m", count]
    assert {request.headers["Authorization"] for request in upstream.requests} == {"Bearer t"}


@pytest.mark.parametrize(
    ("count", "target"),
    [
        ('{ query = "$count=true", drop = "query:sort" }', "/items?$count=true"),
        ('{ path = "{parent}/_count" }', "/_count?sort=id"),
        ('{ path = "/counts/items" }', "/counts/items?sort=id"),
    ],
)
def test_where_a_count_request_goes(upstream, under, count, target):
    upstream.on(target, "5")
    assert under(f"{TOKEN}count = {count}").verdicts(two_pages(upstream) + "?sort=id")[-1] == "complete 5/5"


@pytest.mark.parametrize(("after", "state"), [(3, "complete"), (4, "incomplete")])
def test_a_lone_page_is_counted_before_and_after(upstream, under, after, state):
    upstream.on("/items/count", {"n": 3}, {"n": after})
    assert under(COUNTED).get(upstream.on("/items", {"rows": A})).state == state


@pytest.mark.parametrize("order", [(0, 3, 6), (0, 6, 3)])
@pytest.mark.parametrize("deletes", [False, True])
def test_a_count_request_for_numbered_pages_in_any_order(upstream, under, order, deletes):
    rows = records(0, 8)
    proxy = under('records = "."\nnext = { offset = 0 }\nsend = "query:at"\ncount = { path = "{path}/count" }')
    upstream.on("/items/count", lambda _: len(rows))
    upstream.on("/items", lambda sent: rows[int(sent.query["at"]) :][:3])
    for offset in order[:-1]:
        proxy.get(f"/items?at={offset}")
    if deletes:
        rows.append({"id": 8})
    assert (proxy.get(f"/items?at={order[-1]}").state == "complete") != deletes


def connection(rows, cursor, more, **members):
    edges = [{"cursor": f"c{row['id']}", "node": row} for row in rows]
    return {"edges": edges, "pageInfo": {"endCursor": cursor, "hasNextPage": more}} | members


FIELDS = "{ totalCount edges { cursor node { id } } pageInfo { endCursor hasNextPage } }"


def inline(arguments):
    return {"query": f"{{ orders({arguments}) {FIELDS} }}"}


def in_variable(cursor):
    query = f"query Q($x: String) {{ ...F }} fragment F on Query {{ orders: sales(first: 3, after: $x) {FIELDS} }}"
    return {"query": query, "variables": {"x": cursor}}


def orders(upstream, first=None, last=None):
    first, last = first or connection(A, "c2", True, totalCount=5), last or connection(B, "c4", False, totalCount=5)
    upstream.on("/graphql", *(each if "data" in each else {"data": {"orders": each}} for each in (first, last)))


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (inline("first: 3"), inline('first: 9, after: "c2"'), "complete 5/5"),
        (in_variable(None), in_variable("c2"), "complete 5/5"),
        (inline("first: 3, paid: true"), inline('first: 3, after: "c2"'), "unknown 2/5 joined-midway"),
        (in_variable(None), in_variable("c3"), "unknown 2/5 joined-midway"),
    ],
    ids=["inline", "variable", "other-filter", "other-cursor"],
)
def test_a_relay_connection(upstream, proxy, first, second, verdict):
    orders(upstream)
    assert [proxy.post("/graphql", sent).verdict for sent in (first, second)] == ["more 3/5", verdict]


@pytest.mark.parametrize("data", [None, {"orders": None}])
@pytest.mark.parametrize("errors", [{"errors": [{"message": "throttled"}]}, {}])
def test_a_graphql_failure_inside_a_200(upstream, proxy, data, errors):
    orders(upstream, last={"data": data} | errors)
    verdicts = [proxy.post("/graphql", in_variable(cursor)).verdict for cursor in (None, "c2")]
    assert verdicts == ["more 3/5", "incomplete 3/5 mid-chain-error"]


@pytest.mark.parametrize(("more", "verdict"), [(True, "incomplete 5/5 capped"), (False, "complete 5/5")])
def test_an_inner_connection_that_is_cut_short(upstream, proxy, more, verdict):
    orders(
        upstream, first=connection([row | {"lines": connection(B, "x", more)} for row in A], "c2", True, totalCount=5)
    )
    assert [proxy.post("/graphql", in_variable(cursor)).verdict for cursor in (None, "c2")][-1] == verdict


def test_has_next_page_says_nothing_when_reading_from_the_tail(upstream, proxy):
    orders(upstream, first=connection(B, "c4", False))
    assert proxy.post("/graphql", inline("last: 2")).state == "unknown"


def test_a_connection_that_selects_no_way_on_is_not_ended(upstream, proxy):
    orders(upstream, first={"nodes": A, "pageInfo": {"hasPreviousPage": False}})
    assert proxy.post("/graphql", inline("first: 3")).state == "unknown"


def test_a_mutation_is_no_list(upstream, proxy):
    orders(upstream)
    assert proxy.post("/graphql", {"query": f"mutation {{ orders {FIELDS} }}"}).verdict is None


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        ('<list n="3"><row><key>c</key></row></list>', "complete 3/3"),
        ('<list n="3"></list>', "incomplete 2/3 count-mismatch"),
        ('<list n="3"><row><key>c</ke', "unknown 2/3 unreadable"),
        ("<Error><Code>SlowDown</Code></Error>", "incomplete 2/3 mid-chain-error"),
    ],
)
def test_xml(upstream, under, last, verdict):
    first = '<list n="3"><row><key>a</key></row><row><key>b</key></row><mark>m&amp;m</mark></list>'
    upstream.on("/items", Reply(first, type="text/xml"))
    upstream.on("/items?at=m%26m", Reply(last, type="text/xml"))
    proxy = under('records = "row"\nid = "key"\nnext = "mark"\nsend = "query:at"\ntotal = "n"')
    assert proxy.verdicts("/items") == ["more 2/3", verdict]
