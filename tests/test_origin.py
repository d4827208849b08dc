"""Links, redirects and targets cannot lead a request away from its route's upstream."""

import pytest

from support import Reply, link, records, split
from support.wire import ask, connect, problem

PAGE = records(0, 3)
FOREIGN = [
    "//{other}/items?cursor=c2",
    "///{other}/items?cursor=c2",
    "http://{own}@{other}/items?cursor=c2",
    "http://{other}#@{own}/items?cursor=c2",
    "http://{other}\\@{own}/items?cursor=c2",
    "http://{own}\\@{other}/items?cursor=c2",
    "/\\{other}/items?cursor=c2",
    "\\\\{other}/items?cursor=c2",
    "http:\\\\{other}/items?cursor=c2",
    "HTTP://{other}/items?cursor=c2",
    "http://{other}/{own}/items?cursor=c2",
    "http://api.test.other.invalid/items?cursor=c2",
    "http://other-api.test/items?cursor=c2",
    "http://api.test:81/items?cursor=c2",
]
LOCAL = ["//{own}", "HTTP://{own}", "http://API.Test", "http://api.test:80", "https://api.test:443"]


@pytest.fixture
def elsewhere(start_upstream):
    other = start_upstream()
    yield other
    assert other.requests == []


@pytest.mark.parametrize("style", ["link", "url"])
@pytest.mark.parametrize("written", FOREIGN)
def test_a_misleading_link_is_foreign(upstream, elsewhere, start_proxy, style, written):
    proxy = start_proxy(upstream.url, alias="http://api.test")
    onward = written.format(own=upstream.host, other=elsewhere.host)
    page = proxy.get(upstream.pages("/items", [PAGE], style, last_next=onward))
    assert page.verdict == "incomplete 3 foreign-origin"
    given = page.links["next"] if style == "link" else page.json["next"]
    assert given.startswith(f"{proxy.url}/")
    assert proxy.get(given).refused == "foreign-origin"
    assert upstream.targets == ["/items"]


@pytest.mark.parametrize("written", LOCAL)
def test_another_spelling_of_the_origin_is_followed(upstream, start_proxy, written):
    proxy = start_proxy(upstream.url, alias="http://api.test")
    upstream.pages("/items", split(3, 2))
    upstream.on("/items", Reply(PAGE, link(written.format(own=upstream.host) + "/items?cursor=c2")))
    assert proxy.verdicts("/items", follow=lambda page: page.links.get("next")) == ["more 3", "ended 5"]


@pytest.mark.parametrize("written", FOREIGN[:10])
def test_a_continuation_redirected_away_is_refused(upstream, elsewhere, proxy, written):
    upstream.pages("/items", split(3, 2))
    away = written.format(own=upstream.host, other=elsewhere.host)
    upstream.on("/items?cursor=c2", Reply(status=307, headers={"Location": away}))
    last = proxy.walk("/items")[-1]
    assert last.state == "incomplete"
    assert proxy.get(last.headers["Location"]).refused == "foreign-origin"


def test_the_client_does_not_choose_the_upstream(upstream, elsewhere, proxy):
    upstream.on("*", {"ok": True})
    with connect(proxy) as connection:
        assert ask(connection, f"{elsewhere.url}/a").status == 200
        assert ask(connection, "/b", {"Host": elsewhere.host}).status == 200
        assert ask(connection, f"//{elsewhere.host}/c").status == 200
        assert ask(connection, "/d", {"Host": f"a@{elsewhere.host}"}).status == 400
        assert ask(connection, elsewhere.host, method="CONNECT").status == 400
    assert upstream.targets == ["/a", "/b", f"//{elsewhere.host}/c"]
    assert {request.headers["Host"] for request in upstream.requests} == {upstream.host}


CLIMBS = ["/../secret", "/a/../../secret", "/%2e%2E/secret", "/.%2e/secret", "/..%2fsecret", "/..\\secret", "/..;/x"]


@pytest.mark.parametrize("path", CLIMBS)
def test_a_path_cannot_climb_out_of_the_route(upstream, start_proxy, path):
    assert problem(start_proxy(f"{upstream.url}/v1").get(path)) == (422, "upstream")
    assert upstream.requests == []


@pytest.mark.parametrize("path", ["/v1/../secret", "/v1/%2e%2e/secret", "/v1/..%2fsecret", "/secret", "/v10/items"])
def test_a_link_cannot_climb_out_of_the_route(upstream, start_proxy, path):
    proxy = start_proxy(f"{upstream.url}/v1")
    upstream.pages("/v1/items", [PAGE], last_next=f"{upstream.url}{path}?cursor=c2")
    page = proxy.get("/items")
    assert proxy.get(page.links["next"]).status == 422
    assert page.verdict == "incomplete 3 foreign-origin"
    assert upstream.targets == ["/v1/items"]


@pytest.mark.parametrize("body", ['{"items": [{"id": 1}], "next": ', {"items": records(0, 100)}], ids=["cut", "large"])
def test_a_route_can_refuse_what_it_cannot_read(upstream, start_proxy, body):
    upstream.on("/items", body)
    options = {"max_page_bytes": 1000}
    assert start_proxy(upstream.url, **options).get("/items").verdict == "unknown 0 unreadable"
    refusal = start_proxy(upstream.url, refuse_unreadable=True, **options).get("/items")
    assert problem(refusal) == (422, "refuse_unreadable")


def test_links_all_points_every_link_at_the_proxy(upstream, elsewhere, start_proxy, proxy):
    def body(base):
        return {"url": f"{base}/a", "owner": {"lists": [f"{base}/b?c=1"]}, "site": f"{elsewhere.url}/a"}

    upstream.on("/repo", body(upstream.url))
    every = start_proxy(upstream.url, links="all")
    assert every.get("/repo").json == body(every.url)
    assert proxy.get("/repo").json == body(upstream.url)
