"""The official Python and TypeScript MCP SDKs, each as client and as server, with the proxy between them."""

import functools
import itertools
import json
import uuid
from typing import NamedTuple

import pytest

from mcp_peers.catalog import CATALOG, LISTS, OUTPUT_SCHEMAS, QUESTION, RESULTS
from mcp_peers.driver import Driver, SdkError, command
from support import Proxy
from support.process import BINARY

SDKS = ["python", "typescript"]
WITH_SESSIONS, SESSIONLESS = "2025-11-25", "2026-07-28"
KEY = "pagewarden/pagination"
FIELDS = {"state", "records_seen", "records_total", "pages_seen", "flags", "end", "error", "next", "message"}
CURSORS = [{}, {"cursor": "c2"}, {"cursor": "c3"}]
UNCOUNTED = ["more 3", "more 6", "ended 8"]
COUNTED = ["more 3/8", "more 6/8", "complete 8/8"]


class Setup(NamedTuple):
    client: str
    server: str
    revision: str
    framing: str
    note: str


SETUPS = [
    Setup(*each) for each in itertools.product(SDKS, SDKS, [WITH_SESSIONS, SESSIONLESS], ["sse", "json"], ["off", "on"])
]


def setups(**wanted):
    chosen = [setup for setup in SETUPS if wanted.items() <= setup._asdict().items()]
    return pytest.mark.parametrize("setup", chosen, ids="-".join)


@pytest.fixture(scope="module")
def proxy_for(spawn_for_module, tmp_path_factory):
    catalog = tmp_path_factory.mktemp("mcp") / "catalog.json"
    catalog.write_text(json.dumps(CATALOG))

    @functools.cache
    def server(sdk, framing):
        return spawn_for_module(*command(sdk, "server"), catalog, framing).wait_for_output(r"serving (\S+)\n")[1]

    @functools.cache
    def proxy(sdk, framing, *options):
        addresses = ["--listen", "127.0.0.1:0", "--admin", "off"]
        return Proxy(spawn_for_module(BINARY, server(sdk, framing), *addresses, "--workers", 2, *options))

    return proxy


@pytest.fixture(scope="module")
def drivers():
    drivers = {sdk: Driver(sdk) for sdk in SDKS}
    yield drivers
    for driver in drivers.values():
        driver.stop()


@pytest.fixture
def connect(setup, proxy_for, drivers):
    """`connect(*options)` gives a client of a shared proxy. Its own credential keeps its chains apart."""
    driver = drivers[setup.client]

    def connect(*options):
        proxy = proxy_for(setup.server, setup.framing, "--note", setup.note, *options)
        driver.open(f"{proxy.url}/mcp", setup.revision, uuid.uuid4().hex)
        return driver

    yield connect
    driver.close()


@pytest.fixture
def client(connect):
    """A client that has listed the tools, as a host does before it calls one."""
    client = connect()
    client.tools()
    return client


def meta(result):
    return result["_meta"][KEY]


def verdict(result):
    fields = meta(result)
    total = "" if fields["records_total"] is None else f"/{fields['records_total']}"
    return " ".join([fields["state"], f"{fields['records_seen']}{total}", *fields["flags"]])


def payload(result):
    return {name: result[name] for name in ["content", "structuredContent", "isError"] if result.get(name)}


def as_delivered(served, result, setup):
    """What the server sent, with the note where it belongs."""
    if setup.note == "off":
        return served
    note = {"_pagination": meta(result)}
    block = result["content"][0]
    assert (block["type"], json.loads(block["text"])) == ("text", note)
    data = {"structuredContent": note | served["structuredContent"]} if "structuredContent" in served else {}
    return served | {"content": [block, *served["content"]]} | data


def member_of(method):
    return next(iter(LISTS[method]["first"]))


def entries_of(method):
    """The entries of each page, in order."""
    pages = [LISTS[method]["first"]]
    while "nextCursor" in pages[-1]:
        pages.append(LISTS[method][pages[-1]["nextCursor"]])
    return [page[member_of(method)] for page in pages]


def names(entries):
    return [entry["name"] for entry in entries]


def assert_refused(result, reason, option):
    assert result["isError"] is True
    assert meta(result)["state"] == "incomplete" and reason in meta(result)["flags"]
    assert option in result["content"][-1]["text"]


def assert_still_usable(client):
    assert verdict(client.call("structured")) == "more 3"


@setups()
def test_the_revision_and_the_framing_are_the_ones_asked_for(setup, client):
    client.call("structured")
    [exchange] = client.exchanges
    assert exchange["revision"] == setup.revision
    assert bool(exchange["session"]) == (setup.revision == WITH_SESSIONS)
    assert exchange["type"].split(";")[0] == {"sse": "text/event-stream", "json": "application/json"}[setup.framing]


@setups()
def test_each_list_method_is_a_chain(connect):
    client = connect()
    for method in LISTS:
        served = entries_of(method)
        pages = [client.page(method)]
        pages += [client.page(method, pages[-1]["nextCursor"])]
        pages += [client.page(method, pages[-1]["nextCursor"])]
        assert [names(page[member_of(method)]) for page in pages] == [names(entries) for entries in served]
        assert [verdict(page) for page in pages] == ["more 2", "more 4", f"ended {sum(map(len, served))}"], method
        assert [meta(page)["pages_seen"] for page in pages] == [1, 2, 3]
        assert [meta(page)["next"] for page in pages] == [{"cursor": page["nextCursor"]} for page in pages[:2]] + [None]
        assert all(set(meta(page)) >= FIELDS for page in pages)


@setups()
def test_a_merged_list_has_every_page(setup, connect):
    client = connect("--mcp-merge-lists")
    for method in LISTS:
        served = list(itertools.chain(*entries_of(method)))
        merged = client.page(method)
        assert names(merged[member_of(method)]) == names(served)
        assert merged.get("nextCursor") is None
        assert (verdict(merged), meta(merged)["pages_seen"]) == (f"ended {len(served)}", 3)
    client.tools()
    result = client.call("strict")
    assert payload(result) == as_delivered(RESULTS["strict"]["first"], result, setup)


@setups()
def test_a_tool_is_walked_by_its_verdicts(setup, client):
    for tool, expected in [("structured", UNCOUNTED), ("in_text", UNCOUNTED), ("strict", COUNTED)]:
        results = [client.call(tool, **arguments) for arguments in CURSORS]
        assert [verdict(result) for result in results] == expected, tool
        assert [meta(result)["next"] for result in results] == [*CURSORS[1:], None]
        assert [meta(result)["pages_seen"] for result in results] == [1, 2, 3]
        assert all(set(meta(result)) >= FIELDS for result in results)
        assert "cursor" in meta(results[0])["message"]
        for result, served in zip(results, RESULTS[tool].values(), strict=True):
            assert payload(result) == as_delivered(served, result, setup)


@setups()
def test_a_strict_schema_admits_the_note_and_nothing_else(setup, connect):
    client = connect()
    schemas = {tool["name"]: tool["outputSchema"] for tool in client.tools() if "outputSchema" in tool}
    if setup.note == "on":
        assert "_pagination" in schemas["strict"]["properties"]
        for schema in schemas.values():
            schema["properties"].pop("_pagination", None)
    assert schemas == OUTPUT_SCHEMAS
    with pytest.raises(SdkError, match="(?i)additional properties"):
        client.call("off_schema")


@setups()
def test_a_tool_without_a_list_gets_nothing(client):
    for tool in ["weather", "greeting"]:
        result = client.call(tool)
        assert payload(result) == RESULTS[tool]["first"]
        assert KEY not in result.get("_meta", {})


@setups()
def test_an_error_on_a_later_page(setup, client):
    client.call("failing")
    result = client.call("failing", cursor="c2")
    assert verdict(result) == "incomplete 3 mid-chain-error"
    assert payload(result) == as_delivered(RESULTS["failing"]["c2"], result, setup)


@setups()
def test_a_looping_cursor_is_refused(client):
    verdicts = [verdict(client.call("looping", **arguments)) for arguments in CURSORS]
    assert verdicts == ["more 3", "more 6", "incomplete 8 repeated-cursor"]
    assert_refused(client.call("looping", cursor="c2"), "repeated-cursor", "--mode")
    client.page("resources/list", "there")
    assert "repeated-cursor" in meta(client.page("resources/list", "back"))["flags"]
    with pytest.raises(SdkError) as refusal:
        client.page("resources/list", "there")
    assert refusal.value.code == 422
    assert_still_usable(client)


@setups()
def test_max_pages_is_refused(connect):
    client = connect("--max-pages", 2)
    client.page("tools/list")
    client.page("tools/list", "c2")
    with pytest.raises(SdkError) as refusal:
        client.page("tools/list", "c3")
    assert refusal.value.code == 422
    client.call("structured")
    client.call("structured", cursor="c2")
    refused = client.call("structured", cursor="c3")
    assert_refused(refused, "bound-reached", "--max-pages")
    assert verdict(refused) == "incomplete 6 bound-reached"
    assert_still_usable(client)


@setups(framing="sse")
def test_progress_arrives_while_the_result_is_pending(client):
    """The server answers only after the client has reacted to the progress, so a held event is a deadlock."""
    result = client.call("waiting", ticket=uuid.uuid4().hex)
    assert (client.events, verdict(result)) == (["progress"], "more 3")


@setups()
def test_a_question_to_the_user_on_every_page(setup, client):
    for arguments, expected in zip(CURSORS, UNCOUNTED, strict=True):
        result = client.call("asking", **arguments)
        assert (client.events.count(QUESTION["message"]), verdict(result)) == (1, expected)
    assert meta(result)["pages_seen"] == 3
    assert payload(result) == as_delivered(RESULTS["asking"]["c3"], result, setup)


@setups()
def test_a_chain_outlives_the_connection(setup, client):
    sessions = set()
    for arguments, expected in zip(CURSORS, UNCOUNTED, strict=True):
        client.reopen()
        assert verdict(client.call("structured", **arguments)) == expected
        sessions |= {exchange["session"] for exchange in client.exchanges} - {None}
    assert len(sessions) == (3 if setup.revision == WITH_SESSIONS else 0)
