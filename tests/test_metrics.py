"""The admin port."""

import pytest

from support import Reply, records, split


@pytest.fixture
def hasty(upstream, start_proxy):
    """A proxy that closes idle chains soon."""
    return start_proxy(upstream.url, idle_timeout="2s")


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/metrics"])
def test_admin_paths_are_served_on_the_admin_port_only(upstream, proxy, path):
    assert proxy.admin.get(path).status == 200
    assert (proxy.get(path).status, upstream.targets) == (404, [path])


def test_the_admin_port_can_be_off(upstream, start_proxy):
    proxy = start_proxy(upstream.url, admin="off")
    assert (proxy.admin, proxy.get(upstream.on("/thing", {})).status) == (None, 200)


def test_each_abandoned_chain_is_counted_once_where_it_stopped(upstream, hasty):
    second_pages = {"first_page": None, "empty_page": 0, "short_page": 1, "mid_chain": 3, "after_error": 3}
    for place, size in second_pages.items():
        upstream.pages(f"/{place}", split(3, size or 0, 3))
    upstream.on("/after_error?cursor=c2", Reply(status=503))
    for place, size in second_pages.items():
        first = hasty.get(f"/{place}")
        if size is not None:
            hasty.get(first.next)
    metrics = hasty.wait_for_metric("chains_abandoned_total", 5)
    for place in second_pages:
        assert metrics.sum("chains_abandoned_total", endpoint=f"/{place}", stopped_at=place) == 1
    hasty.wait_for_metric("chains_total", 5, outcome="abandoned")
    hasty.wait_for_metric("chains_open", 0)


def test_outcomes(upstream, hasty):
    hasty.walk(upstream.pages("/complete", split(3, 2), total=5))
    hasty.walk(upstream.pages("/ended", split(3, 2)))
    hasty.walk(upstream.pages("/incomplete", split(3, 2), total=6))
    hasty.get(upstream.on("/unknown", records(0, 100)))
    hasty.get(upstream.pages("/verified", split(3, 0), total=3))
    hasty.get(upstream.pages("/sampled", split(3, 2)), {"X-Pagination-Expect": "any"})
    hasty.get(hasty.get(upstream.pages("/twice", split(3, 3, 2))).next)
    hasty.walk("/twice")
    outcomes = hasty.wait_for_metric("chains_total", 8).by("chains_total", "outcome")
    assert outcomes == {"complete": 2, "ended": 2, "incomplete": 1, "unknown": 1, "sampled": 1, "superseded": 1}


def test_expect_any_makes_a_partial_read_a_sample(upstream, start_proxy):
    proxy = start_proxy(upstream.url, idle_timeout="1s", expect="any")
    proxy.get(upstream.pages("/items", split(3, 9), total=12))
    proxy.wait_for_metric("chain_coverage_ratio_sum", 0.25)
    metrics = proxy.metrics()
    assert (metrics.by("chains_total", "outcome"), metrics.sum("chains_abandoned_total")) == ({"sampled": 1}, 0)


def test_gauges_counters_and_histograms_of_one_read(upstream, proxy):
    first = proxy.get(upstream.pages("/items", [records(0, 3), records(2, 5), records(4, 6)], total=6))
    assert proxy.metrics().sum("chains_open", route="default") == 1
    proxy.walk(first.next)
    proxy.get("/missing")
    metrics = proxy.wait_for_metric("chains_total", 1, outcome="complete")
    assert metrics.by("requests_total", "code") == {"200": 3, "404": 1}
    assert metrics.by("flags_total", "flag") == {"duplicates": 1}
    expected = {"chains_open": 0, "chain_pages_sum": 3, "chain_coverage_ratio_sum": 1}
    assert {name: metrics.sum(name) for name in expected} == expected
    assert metrics.sum("upstream_duration_seconds_count") == 4


@pytest.mark.parametrize(
    ("prefix", "headers", "client"),
    [("", {"X-Agent-Name": "triage"}, "triage"), ("/_client/triage", {}, "triage"), ("", {}, "fetcher")],
)
def test_the_endpoint_and_client_labels(upstream, proxy, prefix, headers, client):
    upstream.pages("/users/42/posts", split(3, 2))
    proxy.with_headers({"User-Agent": "fetcher/1.2 (linux)"} | headers).walk(f"{prefix}/users/42/posts")
    proxy.wait_for_metric("chains_total", 1, endpoint="/users/{id}/posts", client=client, outcome="ended")
