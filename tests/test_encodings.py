"""Compressed and chunked pages."""

import gzip
import json
import zlib

import brotli
import pytest
import zstandard

from support import Reply, records

CODECS = {
    "gzip": (gzip.compress, gzip.decompress),
    "deflate": (zlib.compress, zlib.decompress),
    "br": (brotli.compress, brotli.decompress),
    "zstd": (zstandard.compress, lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data)),
}
codings = pytest.mark.parametrize("coding", CODECS)


def compressed(coding, body):
    return Reply(CODECS[coding][0](json.dumps(body).encode()), {"Content-Encoding": coding})


@codings
def test_an_unedited_page_leaves_as_it_came(upstream, proxy, coding):
    reply = compressed(coding, {"items": records(0, 3), "total": 3, "next": None})
    page = proxy.get(upstream.on("/items", reply), {"Accept-Encoding": coding})
    assert (page.verdict, page.headers["Content-Encoding"], page.body) == ("complete 3/3", coding, reply.body)


@codings
def test_an_edited_page_matches_its_headers(upstream, proxy, coding):
    upstream.on("/items", compressed(coding, {"items": records(0, 3), "next": f"{upstream.url}/items?cursor=c2"}))
    page = proxy.get("/items", {"Accept-Encoding": coding})
    assert page.headers["Content-Encoding"] in (None, coding)
    body = CODECS[coding][1](page.body) if page.headers["Content-Encoding"] else page.body
    assert json.loads(body) == {"items": records(0, 3), "next": f"{proxy.url}/items?cursor=c2"}
    assert page.verdict == "more 3"


@codings
@pytest.mark.parametrize("fault", ["truncated", "too-large"])
def test_a_page_that_cannot_be_decoded_passes_as_unreadable(upstream, start_proxy, coding, fault):
    reply = compressed(coding, {"items": records(3, 5), "next": None, "pad": "x" * 20_000 * (fault == "too-large")})
    if fault == "truncated":
        reply.body = reply.body[:-20]
    upstream.on("/items", {"items": records(0, 3), "next": "/items?cursor=c2"})
    upstream.on("/items?cursor=c2", reply)
    last = start_proxy(upstream.url, max_page_bytes="4KiB").walk("/items")[-1]
    assert (last.verdict, last.body) == ("unknown 3 unreadable", reply.body)


def test_a_chunked_page(upstream, proxy):
    page = proxy.get(upstream.on("/items", Reply({"items": records(0, 30), "total": 30, "next": None}, chunk=7)))
    assert (page.verdict, page.json["items"]) == ("complete 30/30", records(0, 30))
