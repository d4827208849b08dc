"""Which links are pointed at the proxy."""

import json

import pytest

from support import Reply, link, records, split


def test_paging_relations_in_the_link_header(upstream, proxy):
    paging = {rel: f"/items?cursor={rel}&fields=a,b" for rel in ["next", "prev", "first", "last"]}
    written = ", ".join(f'<{upstream.url}{to}>; rel="{rel}"' for rel, to in (paging | {"help": "/help"}).items())
    page = proxy.get(upstream.on("/items", Reply(records(0, 3), {"Link": written})))
    assert page.links == {rel: proxy.url + to for rel, to in paging.items()} | {"help": f"{upstream.url}/help"}


def test_only_the_link_changes_in_a_body(upstream, proxy):
    body = '{ "items" : [{"id":1.50,"url":"%s/items/1","n":"\\u00e9"}],\n\t"next":"%s/items?cursor=c2" }'
    page = proxy.get(upstream.on("/items", body % (upstream.url, upstream.url)))
    assert page.text == body % (upstream.url, proxy.url)


def test_a_link_with_escaped_slashes(upstream, proxy):
    body = json.dumps({"items": records(0, 3), "next": f"{upstream.url}/items?cursor=c2"}).replace("/", "\\/")
    assert proxy.get(upstream.on("/items", body)).json["next"] == f"{proxy.url}/items?cursor=c2"


def test_links_all_takes_the_links_in_records_too(upstream, start_proxy):
    proxy = start_proxy(upstream.url, links="all")
    upstream.on("/items", {"items": [{"id": 1, "url": f"{upstream.url}/items/1"}], "next": None})
    assert proxy.get("/items").json["items"][0]["url"] == f"{proxy.url}/items/1"


def test_links_off_still_tracks_the_chain(upstream, start_proxy):
    proxy = start_proxy(upstream.url, links="off")
    first, last = proxy.walk(upstream.pages("/items", split(3, 2), "url"))
    assert (first.json["next"], last.verdict) == (f"{upstream.url}/items?cursor=c2", "ended 5")


def test_a_root_relative_link_keeps_the_prefix(upstream, proxy):
    upstream.on("/items", {"items": records(0, 3), "next": "/items?cursor=c2"})
    assert proxy.get("/_session/s/items").json["next"].removeprefix(proxy.url) == "/_session/s/items?cursor=c2"


def test_a_location_on_the_upstream_is_rewritten_and_not_followed(upstream, proxy):
    moved = proxy.get(upstream.on("/old", Reply(status=301, headers={"Location": f"{upstream.url}/new?a=1"})))
    assert (moved.status, moved.headers["Location"], upstream.targets) == (301, f"{proxy.url}/new?a=1", ["/old"])


@pytest.mark.parametrize("name", ["alias", "other-scheme", "proxy"])
def test_other_names_of_the_upstream_are_not_foreign(upstream, start_upstream, start_proxy, name):
    alias = start_upstream()
    proxy = start_proxy(upstream.url, alias=[start_upstream().url, alias.url])
    origin = {"alias": alias.url, "other-scheme": f"https://{upstream.host}", "proxy": proxy.url}[name]
    upstream.on("/items", Reply(records(0, 3), link(f"{origin}/items?cursor=c2")))
    upstream.on("/items?cursor=c2", records(3, 5))
    first, last = proxy.walk("/items")
    assert (first.links["next"], last.verdict, alias.requests) == (f"{proxy.url}/items?cursor=c2", "ended 5", [])
