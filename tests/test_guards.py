"""Foreign origins, loops and bounds, enforced and observed."""

import pytest

from support import Reply, records, split


def written_next(page):
    """The link that a client which ignores the verdict would follow."""
    return page.links.get("next") or (page.json.get("next") if isinstance(page.json, dict) else None)


def assert_refused(response, reason, setting):
    assert (response.status, response.refused) == (422, reason)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.json["title"], response.json["setting"]) == (reason, setting)
    assert reason in response.flags


@pytest.fixture
def elsewhere(start_upstream):
    return start_upstream()


@pytest.mark.parametrize("style", ["link", "url"])
def test_a_foreign_link_is_replaced_by_one_that_is_refused(upstream, elsewhere, proxy, style):
    page = proxy.get(upstream.pages("/items", split(3), style, last_next=f"{elsewhere.url}/items?cursor=c2"))
    assert page.verdict == "incomplete 3 foreign-origin"
    assert written_next(page).startswith(f"{proxy.url}/")
    refusal = proxy.get(written_next(page))
    assert_refused(refusal, "foreign-origin", "alias")
    assert (refusal.verdict, refusal.chain) == (page.verdict, page.chain)
    assert (elsewhere.requests, upstream.targets) == ([], ["/items"])


def test_a_foreign_location_passes_except_in_answer_to_a_continuation(upstream, elsewhere, proxy):
    away = Reply(status=302, headers={"Location": f"{elsewhere.url}/file"})
    assert proxy.get(upstream.on("/download", away)).headers["Location"] == f"{elsewhere.url}/file"
    upstream.pages("/items", split(3, 2))
    upstream.on("/items?cursor=c2", away)
    last = proxy.walk("/items")[-1]
    assert last.state == "incomplete" and "foreign-origin" in last.flags
    assert not last.headers.get("Location", "").startswith(elsewhere.url)
    assert elsewhere.requests == []


@pytest.mark.parametrize("style", ["link", "url"])
@pytest.mark.parametrize(("total", "verdict"), [(None, "incomplete 8"), (8, "complete 8/8"), (9, "incomplete 8/9")])
def test_a_last_page_that_points_back(upstream, proxy, style, total, verdict):
    upstream.pages("/items", split(3, 3, 2), style, total, last_next=f"{upstream.url}/items?cursor=c2")
    *_, last, refusal = proxy.walk("/items", written_next)
    assert last.verdict.startswith(f"{verdict} ") and "repeated-cursor" in last.flags
    assert_refused(refusal, "repeated-cursor", "mode")
    assert len(upstream.requests) == 3


def test_a_repeated_token_is_refused(upstream, proxy):
    upstream.pages("/items", split(3, 3, 2), "token", last_next="c2")
    assert proxy.verdicts("/items")[-1] == "incomplete 8 repeated-cursor"
    assert_refused(proxy.get("/items?cursor=c2"), "repeated-cursor", "mode")
    assert len(upstream.requests) == 3
    assert proxy.get("/items").verdict == "more 3"


def test_fresh_cursors_over_old_records_make_no_progress(upstream, proxy):
    *pages, refusal = proxy.walk(upstream.pages("/items", [records(0, 3)] * 9), written_next)
    assert [page.state for page in pages] == ["more", "more", "more", "incomplete"]
    assert "no-progress" in pages[-1].flags
    assert_refused(refusal, "no-progress", "mode")
    assert len(upstream.requests) == 4


def test_two_repeats_in_a_row_are_not_stopped(upstream, proxy):
    upstream.pages("/items", [records(0, 3)] * 3 + [records(3, 6)] * 3 + [records(6, 7)], total=7)
    assert proxy.verdicts("/items")[-1] == "complete 7/7 duplicates"


def test_max_pages_stops_a_longer_list_only(upstream, start_proxy):
    proxy = start_proxy(upstream.url, max_pages=2)
    *_, refusal = proxy.walk(upstream.pages("/long", split(3, 3, 3)), written_next)
    assert_refused(refusal, "bound-reached", "max_pages")
    assert (refusal.verdict, len(upstream.requests)) == ("incomplete 6 bound-reached", 2)
    assert proxy.metrics().sum("refusals_total", reason="bound-reached", enforced="true") == 1
    assert proxy.verdicts(upstream.pages("/short", split(3, 3))) == ["more 3", "ended 6"]


def test_observe_counts_a_bound_and_lets_it_pass(upstream, start_proxy):
    proxy = start_proxy(upstream.url, mode="observe", max_pages=2)
    pages = proxy.walk(upstream.pages("/items", split(3, 3, 3)), written_next)
    assert [(page.status, page.refused) for page in pages] == [(200, None)] * 3
    metrics = proxy.metrics()
    assert metrics.by("refusals_total", "enforced") == {"false": 1}
    assert metrics.sum("flags_total", flag="bound-reached") == 1


def test_observe_lets_a_loop_be_followed(upstream, start_proxy):
    proxy = start_proxy(upstream.url, mode="observe")
    last = proxy.walk(upstream.pages("/items", split(3, 3, 2), last_next="/items?cursor=c2"))[-1]
    assert last.verdict == "incomplete 8 repeated-cursor"
    assert proxy.get(written_next(last)).json == records(3, 6)
    assert proxy.metrics().sum("refusals_total", reason="repeated-cursor", enforced="false") == 1


def test_observe_leaves_a_foreign_link_alone(upstream, elsewhere, start_proxy):
    proxy = start_proxy(upstream.url, mode="observe")
    page = proxy.get(upstream.pages("/items", split(3), "url", last_next=f"{elsewhere.url}/more"))
    assert (page.verdict, page.json["next"]) == ("incomplete 3 foreign-origin", f"{elsewhere.url}/more")
