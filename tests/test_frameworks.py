"""Real web frameworks, behind a proxy with no configuration."""

import json
import sys
from urllib.parse import urlencode

import pytest
from gql import Client as GraphQLClient
from gql import GraphQLRequest
from gql.transport.httpx import HTTPXTransport

from servers.verdicts import pinned, probe, verdict_in
from support import ROOT

COUNTED = {
    25: ["more 10/25", "more 20/25", "complete 25/25"],
    20: ["more 10/20", "complete 20/20"],
    10: ["complete 10/10"],
    3: ["complete 3/3"],
    0: ["complete 0/0"],
}
UNCOUNTED = {
    25: ["more 10", "more 20", "ended 25"],
    20: ["more 10", "ended 20"],
    10: ["ended 10"],
    3: ["ended 3"],
    0: ["ended 0"],
}


def next_offset(page):
    offset = page.json["offset"] + page.json["limit"]
    return offset < page.json["total"] and {"offset": offset}


def next_smorest_page(page):
    number = json.loads(page.headers["X-Pagination"]).get("next_page")
    return number and {"page": number}


# Each style's first page, and what its usual client makes of a page: a URL, parameters to add, or nothing.
STYLES = {
    "drf-page": ("/page/?upto={}", lambda page: page.json["next"]),
    "drf-offset": ("/offset/?upto={}", lambda page: page.json["next"]),
    "drf-cursor": ("/cursor/?upto={}", lambda page: page.json["next"]),
    "fastapi-page": (
        "/page/?upto={}&size=10",
        lambda page: page.json["page"] < page.json["pages"] and {"page": page.json["page"] + 1},
    ),
    "fastapi-offset": ("/offset/?upto={}&limit=10", next_offset),
    "fastapi-links": ("/links/?upto={}&size=10", lambda page: page.json["links"]["next"]),
    "fastapi-cursor": (
        "/cursor/?upto={}&size=10",
        lambda page: page.json["next_page"] and {"cursor": page.json["next_page"]},
    ),
    "smorest-page": ("/page/?upto={}", next_smorest_page),
}


@pytest.fixture(scope="module")
def server_for(spawn_for_module, tmp_path_factory):
    """`server_for("drf-page")` gives the URL of that framework's server, started on first use."""
    urls = {}

    def url(style):
        name = style.partition("-")[0]
        if name not in urls:
            database = tmp_path_factory.mktemp(name) / "shop.db"
            server = spawn_for_module(sys.executable, ROOT / f"tests/servers/{name}_app.py", database)
            urls[name] = server.wait_for_output(r"[Rr]unning on (http://127\.0\.0\.1:\d+)\s")[1]
        return urls[name]

    return url


@pytest.fixture
def proxy(style, server_for, start_proxy):
    return start_proxy(server_for(style))


def first_page(style, size):
    return STYLES[style][0].format(size)


def expected(style, size):
    if (style, size) == ("fastapi-offset", 10):
        # With no end signal, this total may only mirror the page's size.
        return ["unknown 10/10 at-limit"]
    return (UNCOUNTED if style == "drf-cursor" else COUNTED)[size]


def read(proxy, style, size):
    def follow(page):
        step = STYLES[style][1](page)
        return f"{first_page(style, size)}&{urlencode(step)}" if isinstance(step, dict) else step

    return [page.verdict for page in proxy.walk(first_page(style, size), follow)]


@pytest.mark.parametrize("style", STYLES)
def test_long_exactly_full_lone_and_empty_lists(proxy, style):
    assert {size: read(proxy, style, size) for size in COUNTED} == {size: expected(style, size) for size in COUNTED}


@pytest.mark.parametrize("style", STYLES)
def test_the_next_header_leads_to_the_end(proxy, style):
    assert proxy.verdicts(first_page(style, 25)) == expected(style, 25)


@pytest.mark.parametrize(
    ("style", "position", "status"),
    [
        ("drf-page", "page=4", 404),
        ("drf-offset", "limit=10&offset=30", 200),
        ("fastapi-page", "page=4", 200),
        ("fastapi-offset", "offset=30", 200),
        ("fastapi-links", "page=4", 200),
        ("smorest-page", "page=4", 200),
    ],
)
def test_a_request_past_the_end(proxy, style, position, status):
    beyond = f"{first_page(style, 25)}&{position}"
    assert read(proxy, style, 25) == COUNTED[25]
    after_reading = proxy.get(beyond)
    assert (after_reading.status, after_reading.verdict) == (status, "complete 25/25")
    alone = proxy.session("stranger").get(beyond)
    assert (alone.status, alone.verdict) == (status, "unknown 0/25 joined-midway" if status == 200 else None)


@pytest.mark.parametrize(
    ("style", "position"),
    [
        ("drf-page", "page=3"),
        ("drf-page", "page=last"),
        ("drf-offset", "limit=10&offset=20"),
        ("fastapi-page", "page=3"),
        ("fastapi-offset", "offset=20"),
        ("fastapi-links", "page=3"),
        ("smorest-page", "page=3"),
    ],
)
def test_jumping_to_the_last_page_is_incomplete(proxy, style, position):
    assert proxy.get(first_page(style, 25)).verdict == "more 10/25"
    assert proxy.get(f"{first_page(style, 25)}&{position}").verdict == "incomplete 15/25 gap"


@pytest.mark.parametrize("style", ["fastapi-page"])
def test_an_offset_that_the_server_ignores_adds_nothing(proxy, style):
    pages = [proxy.get(f"{first_page(style, 25)}&offset={offset}") for offset in (0, 10, 20)]
    assert [page.verdict for page in pages] == ["more 10/25"] * 3


@pytest.mark.parametrize("style", STYLES)
def test_probe_reads_to_the_end_and_its_contract_can_be_pinned(server_for, start_proxy, style):
    verdict, contract = probe(server_for(style) + first_page(style, 25))
    assert verdict == expected(style, 25)[-1]
    proxy = start_proxy(config=pinned(server_for(style), contract))
    assert {size: read(proxy, style, size) for size in COUNTED} == {size: expected(style, size) for size in COUNTED}


def relay_request(size, cursor=None, *, inline=False, total="totalCount", node="id name"):
    fields = f"{total} edges {{ node {{ {node} }} }} pageInfo {{ hasNextPage endCursor }}"
    if inline:
        after = f', after: "{cursor}"' if cursor else ""
        return {"query": f"{{ items(upto: {size}, first: 10{after}) {{ {fields} }} }}"}
    query = f"query Items($from: String) {{ items(upto: {size}, first: 10, after: $from) {{ {fields} }} }}"
    return {"query": query, "variables": {"from": cursor}}


def read_relay(proxy, size, **shape):
    """Pages through a connection with gql."""
    transport = HTTPXTransport(proxy.url, trust_env=False)
    verdicts, info = [], {"hasNextPage": True, "endCursor": None}
    with GraphQLClient(transport=transport) as session:
        while info["hasNextPage"]:
            request = relay_request(size, info["endCursor"], **shape)
            data = session.execute(GraphQLRequest(request["query"], variable_values=request.get("variables")))
            info = data["items"]["pageInfo"]
            verdicts.append(verdict_in(transport.response_headers))
    return verdicts


@pytest.mark.parametrize("style", ["strawberry"])
@pytest.mark.parametrize("inline", [False, True], ids=["variable", "inline"])
class TestRelay:
    @pytest.mark.parametrize(("total", "verdicts"), [("totalCount", COUNTED), ("", UNCOUNTED)])
    def test_long_exactly_full_lone_and_empty_connections(self, proxy, inline, total, verdicts):
        assert {size: read_relay(proxy, size, inline=inline, total=total) for size in verdicts} == verdicts

    @pytest.mark.parametrize(
        ("parts", "verdicts"),
        [(3, COUNTED[25]), (2, ["more 10/25 capped", "more 20/25 capped", "incomplete 25/25 capped"])],
        ids=["whole", "cut-short"],
    )
    def test_an_inner_connection(self, proxy, inline, parts, verdicts):
        node = f"id parts(first: {parts}) {{ edges {{ node {{ id }} }} pageInfo {{ hasNextPage endCursor }} }}"
        assert read_relay(proxy, 25, inline=inline, node=node) == verdicts

    def test_following_the_last_cursor_changes_nothing(self, proxy, inline):
        cursor, verdicts = None, []
        for _ in range(3):
            page = proxy.post("/", relay_request(20, cursor, inline=inline))
            cursor = page.json["data"]["items"]["pageInfo"]["endCursor"]
            verdicts.append(page.verdict)
        assert verdicts == ["more 10/20", "complete 20/20", "complete 20/20"]

    def test_probe_reads_to_the_end_and_its_contract_can_be_pinned(self, server_for, start_proxy, style, inline):
        verdict, contract = probe(server_for(style), "-d", json.dumps(relay_request(25, inline=inline)))
        assert verdict == "complete 25/25"
        proxy = start_proxy(config=pinned(server_for(style), contract))
        assert {size: read_relay(proxy, size, inline=inline) for size in COUNTED} == COUNTED
