"""Under faults on both sides, no verdict is false and the proxy goes on serving."""

import http.client
import json
import random
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import HANG_UP, Reply, free_port, records, split
from support.wire import connect, head, problem, receive

SIZE, TOTAL, READERS = 4, 20, 12


def faulty_list(seed, states_total):
    """Each reader has its own run of faults, whatever the order in which readers arrive."""
    dice = {f"r{number}": random.Random(f"{seed}/{number}") for number in range(READERS)}

    def answer(request):
        start = int(request.query.get("cursor", "at0")[2:])
        onward = f"at{start + SIZE}" if start + SIZE < TOTAL else None
        page = {"items": records(start, start + SIZE), "next_cursor": onward}
        body = json.dumps(page | ({"total": TOTAL} if states_total else {}))
        if not (chance := dice.get(request.headers["X-Reader"])) or chance.random() < 0.6:
            return body
        at, chunk = chance.randrange(len(body)), chance.choice([None, 16])
        faults = [Reply(body, cut=at, chunk=chunk), Reply(body, stall=at, chunk=chunk), HANG_UP, body[:at]]
        return chance.choice([*faults, Reply({"error": "busy"}, status=503), {"error": "busy"}])

    return answer


def vanish(proxy, request):
    with connect(proxy) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.sendall(request)


def crawl(proxy, request):
    with connect(proxy) as connection:
        for start in range(0, len(request), 16):
            connection.sendall(request[start : start + 16])
            time.sleep(0.002)
        return receive(connection)


def read_list(proxy, seed, name):
    """Retries until the end, and holds each verdict against the records that really arrived."""
    chance, headers = random.Random(f"{seed}/{name}"), {"X-Session-Id": name, "X-Reader": name, "Host": proxy.host}
    target, held = "/items", set()
    for _ in range(200):
        if chance.random() < 0.3:
            request = head(target, headers | {"X-Session-Id": f"{name}-gone"})
            vanish(proxy, request[: chance.choice([20, len(request)])])
        try:
            page = crawl(proxy, head(target, headers)) if chance.random() < 0.3 else proxy.get(target, headers)
        except (http.client.IncompleteRead, ConnectionError):
            continue
        try:
            body = page.json
            held |= {record["id"] for record in body["items"]}
        except (ValueError, KeyError):
            assert page.state in (None, "incomplete", "unknown"), page
            continue
        assert page.headers["X-Records-Seen"] == str(len(held)), page.verdict
        if not body["next_cursor"]:
            assert held == set(range(TOTAL))
            return page.verdict
        assert page.state == "more"
        target = f"/items?cursor={body['next_cursor']}"
    return "gave up"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("states_total", "verdict"), [(True, "complete 20/20"), (False, "ended 20")])
def test_a_fault_run(upstream, start_proxy, seed, states_total, verdict):
    proxy = start_proxy(upstream.url, read_timeout="250ms")
    upstream.on("/items", faulty_list(seed, states_total))
    with ThreadPoolExecutor(READERS) as pool:
        verdicts = list(pool.map(lambda number: read_list(proxy, seed, f"r{number}"), range(READERS)))
    assert verdicts == [verdict] * READERS
    assert read_list(proxy, seed, "calm") == verdict


def test_a_killed_upstream_breaks_a_chain_until_it_is_back(spawn, start_proxy, tmp_path):
    for name, page, onward in zip("ab", split(3, 2), ["/b.json?cursor=c2", None], strict=True):
        (tmp_path / f"{name}.json").write_text(json.dumps({"items": page, "total": 5, "next": onward}))
    port = free_port()

    def start():
        server = spawn(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port, cwd=tmp_path)
        server.wait_for_port(port)
        return server

    server, proxy = start(), start_proxy(f"http://127.0.0.1:{port}")
    first = proxy.get("/a.json")
    server.stop()
    failed = proxy.get(first.next)
    assert (problem(failed), failed.verdict) == ((502, None), "incomplete 3/5 mid-chain-error")
    start()
    assert proxy.get(failed.next).state == "complete"


def test_a_streamed_body_that_is_cut_does_not_look_whole(upstream, start_proxy):
    upstream.on("/items", Reply(records(0, 500), chunk=500, cut=5000))
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        start_proxy(upstream.url, max_page_bytes=1000).get("/items")


def test_a_client_that_does_not_read_holds_up_nobody(upstream, start_proxy):
    proxy = start_proxy(upstream.url, workers=1)
    with proxy.stream(upstream.on("/file", Reply(bytes(16 << 20), type="application/octet-stream"))):
        assert proxy.verdicts(upstream.pages("/items", split(3, 2))) == ["more 3", "ended 5"]
