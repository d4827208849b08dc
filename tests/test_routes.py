"""Several upstreams from one file."""

from support import split


def test_the_longest_prefix_wins_and_is_stripped(start_upstream, start_proxy):
    shop, beta = start_upstream(), start_upstream()
    proxy = start_proxy(
        config=f"""
        [[route]]
        prefix = "/shop"
        upstream = "{shop.url}"
        [[route]]
        name = "beta"
        prefix = "/shop/beta"
        upstream = "{beta.url}/v2"
        """
    )
    shop.pages("/items", split(3, 2))
    beta.pages("/v2/items", split(1, 1), "url")
    assert proxy.verdicts("/shop/items") == ["more 3", "ended 5"]
    first, last = proxy.walk("/shop/beta/items")
    assert (first.json["next"], last.verdict) == (f"{proxy.url}/shop/beta/items?cursor=c2", "ended 2")
    assert proxy.metrics().by("chains_total", "route") == {"shop": 1, "beta": 1}
    stray = proxy.get("/shopping")
    assert (stray.status, stray.json["title"]) == (404, "no-route")


def test_routes_by_host(start_upstream, start_proxy):
    named, fallback = start_upstream(), start_upstream()
    proxy = start_proxy(
        config=f"""
        [[route]]
        upstream = "{fallback.url}"
        [[route]]
        hostname = "shop.test"
        upstream = "{named.url}"
        """
    )
    page = proxy.get(named.pages("/items", split(3, 2)), {"Host": "shop.test:8080"})
    assert page.links["next"] == "http://shop.test:8080/items?cursor=c2"
    proxy.get("/other")
    assert (named.targets, fallback.targets) == (["/items"], ["/other"])


def test_a_rule_overrides_its_route_which_overrides_the_file(upstream, start_proxy):
    proxy = start_proxy(
        config=f"""
        max_pages = 1
        [[route]]
        prefix = "/plain"
        upstream = "{upstream.url}"
        [[route]]
        upstream = "{upstream.url}"
        max_pages = 2
        [[route.rule]]
        path = "/long"
        max_pages = 3
        [[route.rule]]
        client = "crawler"
        max_pages = 4
        [[route.rule]]
        path = "/raw"
        contract = "none"
        """
    )
    for path in ["/items", "/long", "/raw"]:
        upstream.pages(path, split(*[3] * 6))
    assert proxy.verdicts("/plain/items")[-1] == "incomplete 3 bound-reached"
    assert proxy.verdicts("/items")[-1] == "incomplete 6 bound-reached"
    assert proxy.verdicts("/long")[-1] == "incomplete 9 bound-reached"
    assert proxy.with_headers({"X-Agent-Name": "crawler"}).verdicts("/items")[-1] == "incomplete 12 bound-reached"
    assert proxy.verdicts("/raw") == [None]
