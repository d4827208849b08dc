"""The plain duties of a reverse proxy."""

import ssl

import httpx
import pytest
import trustme

from support import HANG_UP, Reply, records, split


def verdict_headers(response):
    return [name for name in response.headers if name.lower().startswith(("x-pagination", "x-records", "x-pages"))]


@pytest.mark.parametrize(
    "reply",
    [
        Reply('{"id": 7,   "name": "one"}'),
        Reply("<a href='/items?page=2'>next</a>", type="text/html"),
        Reply(bytes(range(256)) * 4096, type="application/octet-stream"),
        Reply({"error": "gone"}, status=404),
        Reply(status=204),
        Reply("[1, 2]", {"Content-Range": "bytes 0-5/99"}, status=206),
    ],
    ids=["object", "html", "binary", "error", "empty", "range"],
)
def test_what_is_no_list_is_untouched(upstream, proxy, reply):
    response = proxy.get(upstream.on("/thing", reply))
    assert (response.status, response.body, verdict_headers(response)) == (reply.status, reply.payload(), [])


@pytest.mark.parametrize("media_type", ["text/event-stream", "application/x-ndjson"])
def test_a_stream_is_not_held(upstream, start_proxy, media_type):
    upstream.on("/watch", Reply("first\nsecond\n", type=media_type, chunk=6, stall=6))
    with start_proxy(upstream.url, hold_timeout="10m").stream("/watch") as response:
        assert response.read(6) == b"first\n"
        upstream.release()
        assert response.read() == b"second\n"


def test_the_method_target_and_body_arrive_as_sent(upstream, proxy):
    target, body = "/a%2Fb//./c?x=%7e&x=+&flag", bytes(range(256)) * 8192
    proxy.request("PUT", target, body=body)
    assert [(each.method, each.target, each.body == body) for each in upstream.requests] == [("PUT", target, True)]


def test_hop_by_hop_headers_stop_and_via_grows(upstream, proxy):
    hop = {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=5", "Proxy-Connection": "keep-alive"}
    headers = hop | {"X-Kept": "1", "Via": "1.0 earlier"}
    response = proxy.get(upstream.on("/thing", Reply({}, headers)), headers)
    for received in (upstream.requests[0].headers, response.headers):
        assert [name for name in [*hop, "X-Kept"] if name in received] == ["X-Kept"]
    assert ", ".join(upstream.requests[0].headers.get_all("Via")) == "1.0 earlier, 1.1 pagewarden"
    # RFC 9110 asks a gateway to add itself to requests only.
    assert response.headers["Via"] == "1.0 earlier"


def test_malformed_json_passes_and_might_have_been_a_list(upstream, proxy):
    response = proxy.get(upstream.on("/thing", "{not json"))
    assert (response.text, response.verdict) == ("{not json", "unknown 0 unreadable")


def test_the_upstream_cannot_write_the_verdict(upstream, proxy):
    claims = {"X-Pagination-State": "complete", "X-Records-Seen": "9", "X-Pagination-Limit": "50"}
    response = proxy.get(upstream.on("/thing", Reply({"id": 1}, claims)))
    assert [name.lower() for name in verdict_headers(response)] == ["x-pagination-limit"]


@pytest.mark.parametrize("host", ["upstream", "keep"])
def test_the_host_header(upstream, start_proxy, host):
    proxy = start_proxy(upstream.url, host=host)
    proxy.get("/thing")
    assert upstream.requests[0].headers["Host"] == {"upstream": upstream.host, "keep": proxy.host}[host]


def test_an_http2_client(upstream, proxy):
    upstream.pages("/items", split(3, 2), total=5)
    with httpx.Client(http1=False, http2=True, trust_env=False) as client:
        first = client.get(f"{proxy.url}/items")
        assert first.links["next"]["url"] == f"{proxy.url}/items?cursor=c2"
        last = client.get(first.links["next"]["url"])
    assert (last.http_version, last.headers["X-Pagination-State"], last.json()) == ("HTTP/2", "complete", records(3, 5))
    assert upstream.requests[0].headers["Via"] == "2 pagewarden"


def test_an_https_upstream_must_be_trusted(start_upstream, start_proxy, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "right.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "wrong.pem")
    upstream = start_upstream(tls=context)
    upstream.pages("/items", split(3, 2), total=5)

    doubting = start_proxy(upstream.url, env={"SSL_CERT_FILE": tmp_path / "wrong.pem"})
    assert (doubting.get("/items").status, upstream.requests) == (502, [])
    trusting = start_proxy(upstream.url, env={"SSL_CERT_FILE": tmp_path / "right.pem"})
    assert trusting.verdicts("/items") == ["more 3/5", "complete 5/5"]


def test_a_get_is_retried_when_a_pooled_connection_dies(upstream, start_proxy):
    upstream.pages("/items", split(3, 2))
    upstream.before("/items?cursor=c2", HANG_UP)
    assert start_proxy(upstream.url, workers=1).verdicts("/items") == ["more 3", "ended 5"]
    first, lost, retry = (request.client_port for request in upstream.requests)
    assert first == lost != retry


def test_a_post_is_not_retried(upstream, start_proxy):
    proxy = start_proxy(upstream.url, workers=1)
    upstream.on("/orders", {"id": 1}, HANG_UP, {"id": 2})
    assert [proxy.post("/orders", {}).status for _ in range(2)] == [200, 502]
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    "reply", [Reply("small", type="text/plain"), Reply("x" * 300_000, type="text/plain", chunk=999)]
)
def test_requests_in_turn_share_one_upstream_connection(upstream, start_proxy, reply):
    proxy = start_proxy(upstream.url, workers=1)
    upstream.on("/file", reply)
    assert [proxy.get("/file").body for _ in range(5)] == [reply.payload()] * 5
    assert len({request.client_port for request in upstream.requests}) == 1


def test_a_connection_with_a_body_still_arriving_is_not_handed_out(upstream, start_proxy):
    proxy = start_proxy(upstream.url, workers=1)
    upstream.on("/slow", Reply("begun and ended", type="text/plain", stall=5))
    with proxy.stream("/slow") as slow:
        assert proxy.get(upstream.on("/quick", {"id": 1})).json == {"id": 1}
        upstream.release()
        assert slow.read() == b"begun and ended"


def test_connections_spread_over_workers_that_share_their_chains(upstream, start_proxy):
    proxy = start_proxy(upstream.url, workers=3)
    upstream.pages("/items", split(2, 2, 1), total=5)
    with httpx.Client() as first, httpx.Client() as second, httpx.Client() as third:
        turns = [(first, "/items"), (second, "/items?cursor=c2"), (third, "/items?cursor=c3")]
        states = [client.get(proxy.url + target).headers["x-pagination-state"] for client, target in turns]
    assert states == ["more", "more", "complete"]
    # Each worker has its own connection to the upstream.
    assert len({request.client_port for request in upstream.requests}) == 3
