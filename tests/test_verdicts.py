"""The states and flags of lists that are read from start to end."""

import pytest

from support import HANG_UP, Reply, link, records, split

styles = pytest.mark.parametrize("style", ["link", "url", "token"])


@styles
def test_without_a_total_the_list_ends(upstream, proxy, style):
    upstream.pages("/items", split(100, 100, 5), style)
    pages = proxy.walk("/items")
    assert [page.verdict for page in pages] == ["more 100", "more 200", "ended 205"]
    assert [page.headers["X-Pages-Seen"] for page in pages] == ["1", "2", "3"]
    assert [page.headers["X-Pagination-End"] for page in pages] == [None, None, "no-continuation"]
    assert [page.next for page in pages] == [f"{proxy.url}/items?cursor=c2", f"{proxy.url}/items?cursor=c3", None]
    assert pages[0].chain and len({page.chain for page in pages}) == 1
    assert all(page.headers["X-Pagination-Contract"] and "X-Pagination-Flags" not in page.headers for page in pages)


@styles
def test_a_total_makes_it_complete(upstream, proxy, style):
    upstream.pages("/items", split(100, 100, 5), style, total=205)
    assert proxy.verdicts("/items") == ["more 100/205", "more 200/205", "complete 205/205"]


@styles
def test_a_full_last_page_ends_the_list(upstream, proxy, style):
    upstream.pages("/items", split(100, 100), style)
    assert proxy.verdicts("/items") == ["more 100", "ended 200"]


@styles
def test_an_empty_or_short_page_is_not_the_end(upstream, proxy, style):
    upstream.pages("/items", split(100, 0, 3, 100), style)
    assert proxy.verdicts("/items") == ["more 100", "more 100", "more 103", "ended 203"]


def test_a_live_continuation_outranks_a_reached_total(upstream, proxy):
    upstream.pages("/items", split(3, 0), total=3)
    assert proxy.verdicts("/items") == ["more 3/3", "complete 3/3"]


@pytest.mark.parametrize(
    ("key", "parameter"), [("nextPageToken", "pageToken"), ("next_cursor", "cursor"), ("next_cursor", "whatever")]
)
def test_the_parameter_that_holds_the_token_is_the_position(upstream, proxy, key, parameter):
    upstream.on("/items", {"items": records(0, 3), key: "a+b/c="})
    second = upstream.on(f"/items?{parameter}=a%2Bb%2Fc%3D", {"items": records(3, 5)})
    assert [proxy.get("/items").verdict, proxy.get(second).verdict] == ["more 3", "ended 5"]


def test_a_token_in_a_request_body(upstream, proxy):
    upstream.on("/search", {"items": records(0, 3), "next_cursor": "c2"}, {"items": records(3, 5), "next_cursor": None})
    first = proxy.post("/search", {"query": "x"})
    assert (first.verdict, first.next) == ("more 3", None)
    assert proxy.post("/search", {"query": "x", "cursor": "c2"}).verdict == "ended 5"
    assert upstream.requests[1].json == {"query": "x", "cursor": "c2"}


def test_has_more_false_is_an_end(upstream, proxy):
    page = proxy.get(upstream.on("/items", {"data": records(0, 3), "has_more": False}))
    assert (page.verdict, page.headers["X-Pagination-End"]) == ("ended 3", "has-more-false")


@styles
def test_an_error_passes_through_and_a_retry_heals_the_chain(upstream, proxy, style):
    upstream.pages("/items", split(100, 100, 5), style)
    upstream.before("/items?cursor=c2", Reply("busy", {"Retry-After": "7"}, status=503, type="text/plain"))
    first, failed = proxy.walk("/items")
    assert (failed.status, failed.text, failed.headers["Retry-After"]) == (503, "busy", "7")
    assert (failed.verdict, failed.next) == ("incomplete 100 mid-chain-error", first.next)
    assert proxy.verdicts(failed.next) == ["more 200", "ended 205"]


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        pytest.param(HANG_UP, 502, id="hang-up"),
        pytest.param(Reply({"items": records(3, 5)}, cut=20), 502, id="cut"),
        pytest.param(Reply({"items": records(3, 5)}, cut=20, chunk=7), 502, id="cut-chunked"),
        pytest.param(Reply({"error": "quota exceeded"}), 200, id="error-in-a-200"),
        pytest.param(Reply("<h1>Sign in</h1>", type="text/html"), 200, id="no-longer-the-list"),
        pytest.param(Reply({"message": "slow down"}, status=429), 429, id="429"),
    ],
)
def test_other_failures_of_a_continuation(upstream, proxy, fault, status):
    upstream.pages("/items", split(3, 2), "url")
    upstream.on("/items?cursor=c2", fault)
    failed = proxy.walk("/items")[-1]
    assert (failed.status, failed.verdict) == (status, "incomplete 3 mid-chain-error")


def test_a_continuation_that_times_out(upstream, start_proxy):
    upstream.pages("/items", split(3, 2))
    upstream.on("/items?cursor=c2", Reply(records(3, 5), stall=10))
    failed = start_proxy(upstream.url, read_timeout="2s").walk("/items")[-1]
    assert (failed.status, failed.verdict) == (504, "incomplete 3 mid-chain-error")


@pytest.mark.parametrize(("target", "size"), [("/items", 100), ("/items?limit=37", 37)])
def test_a_full_page_with_no_way_on_is_at_its_limit(upstream, proxy, target, size):
    page = proxy.get(upstream.on(target, records(0, size)))
    assert (page.verdict, page.next) == (f"unknown {size} at-limit", None)


@styles
def test_a_missing_page_is_a_count_mismatch(upstream, proxy, style):
    upstream.pages("/items", [records(0, 100), records(200, 205)], style, total=205)
    assert proxy.verdicts("/items") == ["more 100/205", "incomplete 105/205 count-mismatch"]


@styles
def test_a_record_replaced_by_a_duplicate_is_a_count_mismatch(upstream, proxy, style):
    upstream.pages("/items", [records(0, 100), records(99, 100) + records(101, 150)], style, total=150)
    assert proxy.verdicts("/items")[-1] == "incomplete 149/150 count-mismatch duplicates"


def test_a_page_too_large_to_read_streams_through(upstream, start_proxy):
    upstream.pages("/items", split(3, 500))
    last = start_proxy(upstream.url, max_page_bytes="1KiB").walk("/items")[-1]
    assert (last.verdict, last.json) == ("unknown 3 unreadable", records(3, 503))


@pytest.mark.parametrize("reply", [Reply(status=304), Reply('[{"id": 3}, {"id"')], ids=["304", "unparseable"])
def test_a_page_that_cannot_be_read_leaves_doubt(upstream, proxy, reply):
    upstream.on("/items", Reply(records(0, 3), link("/items?cursor=c2")))
    upstream.on("/items?cursor=c2", reply)
    last = proxy.walk("/items")[-1]
    assert (last.status, last.verdict, last.body) == (reply.status, "unknown 3 unreadable", reply.payload())
