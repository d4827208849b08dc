"""Pages asked for by number or offset."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Reply, link, records

STYLES = ["envelope", "total-only", "headers", "offset"]


def serve(upstream, style, count, *, first=1, most=1000, rows=None):
    """Scripts `/items`, and gives the function from a page's index and size to its target."""
    rows = records(0, count) if rows is None else rows

    def target(index, size=3):
        position = f"offset={index * size}" if style == "offset" else f"page={index + first}"
        return f"/items?limit={size}&{position}"

    def answer(request):
        asked = int(request.query.get("limit", 3))
        size, index = min(asked, most), int(request.query.get("page", first)) - first
        start = int(request.query.get("offset", index * size))
        items, total = rows[start : start + size], len(rows)
        if style == "headers":
            onward = link(upstream.url + target(index + 1, asked)) if start + size < total else {}
            return Reply(items, onward | {"X-Total-Count": total})
        echoes = {"envelope": {"page": index + first, "per_page": size}, "offset": {"offset": start, "limit": size}}
        return {"items": items, "total": total} | echoes.get(style, {})

    upstream.on("/items", answer)
    return target


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("count", [8, 9])
def test_in_order(upstream, proxy, style, count):
    target = serve(upstream, style, count)
    assert proxy.verdicts(target(0)) == [f"more 3/{count}", f"more 6/{count}", f"complete {count}/{count}"]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("first", [0, 1])
def test_in_any_order(upstream, proxy, style, first):
    target = serve(upstream, style, 11, first=first)
    for order in itertools.permutations(range(4)):
        # Until page 0 is seen, nothing tells page 1 from the first page.
        if first == 0 and style != "offset" and order[0] != 0:
            continue
        pages = [proxy.session(str(order)).get(target(index)) for index in order]
        assert not {"complete", "ended"} & {page.state for page in pages[:-1]}, order
        assert pages[-1].verdict == "complete 11/11", order
        assert len({page.chain for page in pages}) == 1, order


@pytest.mark.parametrize("style", STYLES)
def test_in_parallel(upstream, proxy, style):
    target = serve(upstream, style, 119)
    with ThreadPoolExecutor(8) as pool:
        pages = list(pool.map(proxy.get, map(target, range(40))))
    assert len({page.chain for page in pages}) == 1
    assert [page.verdict for page in pages if page.state in ("complete", "ended")] == ["complete 119/119"]


@pytest.mark.parametrize("style", STYLES)
def test_a_skipped_page_is_a_gap_until_it_is_filled(upstream, proxy, style):
    target = serve(upstream, style, 8)
    proxy.get(target(0))
    last = proxy.get(target(2))
    assert (last.verdict, last.next) == ("incomplete 5/8 gap", proxy.url + target(1))
    assert proxy.get(last.next).verdict == "complete 8/8"


@pytest.mark.parametrize("style", STYLES)
def test_a_larger_page_size_that_skips_records_is_a_gap(upstream, proxy, style):
    target = serve(upstream, style, 9)
    proxy.get(target(0, 3))
    assert proxy.get(target(1, 5)).verdict == "incomplete 7/9 gap"


@pytest.mark.parametrize("style", STYLES)
def test_a_change_of_page_size_that_skips_nothing(upstream, proxy, style):
    target = serve(upstream, style, 11)
    verdicts = [proxy.get(each).verdict for each in (target(0, 3), target(1, 3), target(1, 6))]
    assert verdicts == ["more 3/11", "more 6/11", "complete 11/11"]


@pytest.mark.parametrize("style", STYLES)
def test_a_clamped_page_size_is_not_the_end(upstream, proxy, style):
    target = serve(upstream, style, 8, most=3)
    assert proxy.verdicts(target(0, 500)) == ["more 3/8", "more 6/8", "complete 8/8"]


def test_a_client_that_steps_by_the_size_it_asked_for_skips_records(upstream, proxy):
    target = serve(upstream, "offset", 8, most=3)
    proxy.get(target(0, 5))
    assert proxy.get(target(1, 5)).verdict == "incomplete 6/8 gap"


@pytest.mark.parametrize("style", ["envelope", "total-only", "headers"])
def test_a_list_that_counts_from_zero_read_from_one_is_not_finished(upstream, proxy, style):
    target = serve(upstream, style, 8, first=0)
    pages = [proxy.get(target(index)) for index in (1, 2, 3)]
    assert not {"complete", "ended"} & {page.state for page in pages}


def test_an_api_that_serves_its_first_page_for_zero(upstream, proxy):
    for number, rows in enumerate([records(0, 3), records(0, 3), records(3, 5)]):
        upstream.on(f"/items?page={number}", {"items": rows, "page": max(number, 1), "per_page": 3, "total": 5})
    assert [proxy.get(f"/items?page={number}").verdict for number in range(3)][-1] == "complete 5/5"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("answer", [None, Reply({"detail": "Invalid page."}, status=404)], ids=["empty", "404"])
def test_a_request_past_the_end_changes_nothing(upstream, proxy, style, answer):
    target = serve(upstream, style, 5)
    proxy.walk(target(0))
    if answer:
        upstream.on(target(2), answer)
    past = proxy.get(target(2))
    assert (past.verdict, past.headers["X-Pages-Seen"]) == ("complete 5/5", "2")


@pytest.mark.parametrize("style", STYLES)
def test_a_request_past_the_end_that_is_answered_first(upstream, proxy, style):
    target = serve(upstream, style, 5)
    assert [proxy.get(target(index)).verdict for index in (0, 3, 2, 1)][-1] == "complete 5/5"


@pytest.mark.parametrize("style", STYLES)
def test_a_failed_page_holds_the_chain_back_until_a_retry(upstream, proxy, style):
    target = serve(upstream, style, 8)
    proxy.get(target(0))
    upstream.before("/items", Reply({"error": "busy"}, status=503))
    failed = proxy.get(target(1))
    assert (failed.status, failed.verdict, failed.next) == (
        503,
        "incomplete 3/8 mid-chain-error",
        proxy.url + target(1),
    )
    assert proxy.get(target(2)).verdict == "incomplete 5/8 gap mid-chain-error"
    assert proxy.get(target(1)).verdict == "complete 8/8"


@pytest.mark.parametrize("style", STYLES)
def test_a_middle_page_read_again_says_more(upstream, proxy, style):
    target = serve(upstream, style, 8)
    proxy.walk(target(0))
    assert [proxy.get(target(index)).verdict for index in (1, 2)] == ["more 8/8", "complete 8/8"]


@pytest.mark.parametrize("style", STYLES)
def test_a_deletion_behind_the_reader(upstream, proxy, style):
    rows = records(0, 6)
    target = serve(upstream, style, 6, rows=rows)
    proxy.get(target(0))
    del rows[0]
    assert proxy.get(target(1)).verdict == "incomplete 5/5 total-changed"


def test_the_echoed_position_outranks_the_one_asked_for(upstream, proxy):
    upstream.on("/items", {"items": records(0, 3), "page": 1, "per_page": 3, "total": 8})
    assert [proxy.get(f"/items?page={number}").verdict for number in (1, 2, 3)] == ["more 3/8"] * 3


def test_other_filters_are_another_list(upstream, proxy):
    target = serve(upstream, "envelope", 5)
    proxy.get(target(0) + "&status=open")
    assert proxy.get(target(1) + "&status=paid").verdict == "unknown 2/5 joined-midway"


@pytest.mark.parametrize("positions", [["page=1", "page=2", "page=3"], ["offset=0", "offset=3", "offset=5"]])
def test_without_a_total_only_an_empty_page_is_the_end(upstream, proxy, positions):
    upstream.on("/items", records(0, 3), records(3, 5), [])
    pages = [proxy.get(f"/items?limit=3&{position}") for position in positions]
    assert not {"complete", "ended"} & {page.state for page in pages[:-1]}
    assert (pages[-1].verdict, pages[-1].headers["X-Pagination-End"]) == ("ended 5", "empty-page")


def test_an_api_that_ignores_the_page_number_is_stopped(upstream, proxy):
    upstream.on("/items", records(0, 3))
    pages = [proxy.get(f"/items?limit=3&page={number}") for number in range(1, 6)]
    assert [page.status for page in pages] == [200] * 4 + [422]
    assert pages[3].state == "incomplete"
    assert "no-progress" in pages[3].flags


def test_a_short_middle_page_without_a_total_is_no_gap(upstream, proxy):
    upstream.on(
        "/items",
        *(
            {"items": rows, "has_more": more}
            for rows, more in [(records(0, 3), True), (records(3, 4), True), (records(4, 6), False)]
        ),
    )
    assert [proxy.get(f"/items?per_page=3&page={number}").verdict for number in (1, 2, 3)][-1] == "ended 6"


def test_a_page_skipped_after_a_clamped_first_page_is_a_gap(upstream, proxy):
    upstream.on("/items", {"items": records(0, 3), "has_more": True}, {"items": records(6, 8), "has_more": False})
    assert [proxy.get(f"/items?per_page=99&page={number}").verdict for number in (1, 3)][-1] == "incomplete 5 gap"


def test_an_empty_page_before_more_records_is_not_the_end(upstream, proxy):
    upstream.on("/items", records(0, 3), [], records(3, 6))
    assert [proxy.get(f"/items?per_page=3&page={number}").state for number in (1, 2, 3)][-1] == "unknown"


def test_a_position_in_a_post_body(upstream, proxy):
    upstream.on("/search", lambda sent: {"items": records(0, 8)[sent.json["offset"] :][:3], "total": 8})
    pages = [proxy.post("/search", {"q": "x", "limit": 3, "offset": offset}) for offset in (0, 6, 3)]
    assert [page.verdict for page in pages] == ["more 3/8", "incomplete 5/8 gap", "complete 8/8"]


def test_a_position_in_a_range_header(upstream, proxy):
    spans = [(0, 2), (6, 7), (3, 5)]
    upstream.on("/items", *(Reply(records(a, b + 1), {"Content-Range": f"items {a}-{b}/8"}, 206) for a, b in spans))
    pages = [proxy.get("/items", {"Range": f"items={start}-{start + 2}"}) for start, _ in spans]
    assert [page.verdict for page in pages] == ["more 3/8", "incomplete 5/8 gap", "complete 8/8"]


@pytest.mark.parametrize("style", STYLES)
def test_a_huge_position_is_only_a_gap(upstream, proxy, style):
    target = serve(upstream, style, 8)
    proxy.get(target(0))
    assert proxy.get(target(2**62)).state not in ("complete", "ended")
    assert [proxy.get(target(index)).verdict for index in (1, 2)][-1] == "complete 8/8"


def test_a_huge_page_size(upstream, proxy):
    upstream.on("/items", Reply(records(3, 5), link(f"{upstream.url}/items?offset=5")))
    assert proxy.get(f"/items?offset=3&limit={2**64 - 1}").verdict == "more 2 joined-midway"
