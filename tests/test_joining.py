"""Which chain a request belongs to, and what reading a page again does."""

import pytest

from support import Reply, link, records, split


def test_polling_the_first_page_keeps_one_chain(upstream, proxy):
    upstream.pages("/items", split(3, 2))
    polls = [proxy.get("/items") for _ in range(6)]
    assert {(page.status, page.verdict, page.chain) for page in polls} == {(200, "more 3", polls[0].chain)}


def test_starting_over_later_opens_a_new_chain(upstream, proxy):
    upstream.pages("/items", split(3, 3, 2), total=8)
    old = proxy.get(proxy.get("/items").next)
    again = proxy.walk("/items")
    assert [page.verdict for page in again] == ["more 3/8", "more 6/8", "complete 8/8"]
    assert {page.chain for page in again} == {again[0].chain} != {old.chain}


@pytest.mark.parametrize("query", ["cursor=", "cursor=*", "cursor=0", "cursor=-1", "page=1", "offset=0"])
def test_a_start_value_is_a_first_page(upstream, proxy, query):
    upstream.on("/items", {"items": records(0, 3), "next_cursor": None})
    assert proxy.get(f"/items?{query}").verdict == "ended 3"


def test_a_start_value_that_a_chain_waits_for_continues_it(upstream, proxy):
    upstream.on("/items", Reply(records(0, 3), link("/items?cursor=0")))
    upstream.on("/items?cursor=0", records(3, 5))
    assert proxy.verdicts("/items") == ["more 3", "ended 5"]


def test_a_chain_joined_midway_is_unknown(upstream, proxy):
    upstream.pages("/items", split(3, 3, 2), "url")
    assert proxy.verdicts("/items?cursor=c2") == ["more 3 joined-midway", "unknown 5 joined-midway"]


@pytest.mark.parametrize(
    ("total", "verdict"), [({}, "unknown 3 joined-midway"), ({"total": 3}, "complete 3/3")], ids=["bare", "verified"]
)
def test_a_page_that_points_back_is_the_start_only_if_its_count_verifies(upstream, proxy, total, verdict):
    upstream.on("/items", {"items": records(0, 3), "next": None, "previous": "/items?cursor=c0"} | total)
    assert proxy.get("/items").verdict == verdict


def test_a_page_asked_for_backwards_is_not_the_start(upstream, proxy):
    upstream.on("/items", {"data": records(0, 3), "has_more": False})
    assert proxy.get("/items?ending_before=9").verdict == "unknown 3 joined-midway"


@pytest.mark.parametrize("sent", ["/repos/7/items?a=x%2Fy&cursor=c2", "/repos/7/items?cursor=c2&a=x/y"])
def test_a_next_url_joins_whatever_its_path_order_and_encoding(upstream, proxy, sent):
    upstream.on("/items", Reply(records(0, 3), link(f"{upstream.url}/repos/7/items?a=x%2Fy&cursor=c2")))
    upstream.on("/repos/7/items", records(3, 5))
    first, second = proxy.get("/items"), proxy.get(sent)
    assert (second.verdict, second.chain) == ("ended 5", first.chain)


@pytest.mark.parametrize("other", ["/others?cursor=c2", "/items?colour=red&cursor=c2"])
def test_a_bare_token_needs_the_same_list(upstream, proxy, other):
    upstream.pages("/items", split(3, 2), "token")
    upstream.on(other, {"items": records(3, 5), "next_cursor": None})
    proxy.get("/items")
    assert proxy.get(other).verdict == "unknown 2 joined-midway"
    assert proxy.get("/items?cursor=c2").verdict == "ended 5"


def test_the_page_size_is_no_part_of_the_list(upstream, proxy):
    upstream.on("/items?limit=3", {"items": records(0, 3), "next_cursor": "c2"})
    upstream.on("/items?limit=50&cursor=c2", {"items": records(3, 5), "next_cursor": None})
    proxy.get("/items?limit=3")
    assert proxy.get("/items?limit=50&cursor=c2").verdict == "ended 5"


def test_a_middle_page_read_again_counts_once_and_says_more(upstream, proxy):
    upstream.pages("/items", split(3, 3, 2), total=8)
    proxy.walk("/items")
    again = proxy.get("/items?cursor=c2")
    assert (again.status, again.verdict, again.headers["X-Pages-Seen"]) == (200, "more 8/8", "3")
    assert proxy.get("/items?cursor=c3").verdict == "complete 8/8"


def test_a_page_read_again_replaces_its_earlier_reading(upstream, proxy):
    upstream.pages("/items", split(3, 2), total=5)
    upstream.before("/items?cursor=c2", Reply(records(90, 91), {"X-Total-Count": 5}))
    assert proxy.verdicts("/items")[-1] == "incomplete 4/5 count-mismatch"
    assert proxy.get("/items?cursor=c2").verdict == "complete 5/5"


def test_the_failure_of_a_page_already_read_changes_nothing(upstream, proxy):
    upstream.pages("/items", split(3, 3, 2), total=8)
    second = proxy.get(proxy.get("/items").next)
    failed = proxy.get(upstream.on("/items?cursor=c2", Reply(status=500)))
    assert (failed.status, failed.flags) == (500, set())
    assert proxy.get(second.next).verdict == "complete 8/8"


def test_a_redirect_within_the_origin_changes_nothing(upstream, proxy):
    upstream.pages("/items", split(3, 2), total=5)
    upstream.on("/items?cursor=c2", Reply(status=307, headers={"Location": f"{upstream.url}/v2/items?cursor=c2"}))
    upstream.on("/v2/items?cursor=c2", Reply(records(3, 5), {"X-Total-Count": 5}))
    moved = proxy.get(proxy.get("/items").next)
    assert (moved.status, moved.flags) == (307, set())
    assert proxy.get(moved.headers["Location"]).verdict == "complete 5/5"


def test_a_closed_chain_can_be_joined_and_is_counted_once(upstream, start_proxy):
    proxy = start_proxy(upstream.url, idle_timeout="1s")
    first = proxy.get(upstream.pages("/items", split(3, 2), total=5))
    proxy.wait_for_metric("chains_total", 1)
    assert proxy.get(first.next).verdict == "complete 5/5"
    proxy.get(upstream.pages("/later", split(3, 2)))
    metrics = proxy.wait_for_metric("chains_total", 1, endpoint="/later")
    assert (metrics.sum("chains_total", endpoint="/items"), metrics.sum("chains_open")) == (1, 0)
