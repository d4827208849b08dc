"""Signals and logs."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import HANG_UP, Reply, link, records, split, wait_until
from support.process import BINARY, PATIENCE
from support.wire import ask, connect, read_to_close

PAGE = {"items": records(0, 3), "total": 3}


def test_sigterm_finishes_requests_in_flight(upstream, proxy):
    upstream.on("/items", Reply(PAGE, stall=5))
    with ThreadPoolExecutor() as pool, connect(proxy) as idle:
        ask(idle, "/other")
        page = pool.submit(proxy.get, "/items")
        wait_until(lambda: "/items" in upstream.targets)
        proxy.process.child.terminate()
        wait_until(lambda: proxy.admin.get("/readyz").status == 503)
        assert read_to_close(idle) == b""
        upstream.release()
        assert (page.result().verdict, page.result().json) == ("complete 3/3", PAGE)
    assert proxy.process.child.wait(PATIENCE) == 0


def test_an_endless_stream_does_not_prevent_the_exit(upstream, start_proxy):
    proxy = start_proxy(upstream.url, shutdown_timeout="100ms")
    with proxy.stream(upstream.on("/events", Reply(b"data: 1\n\n", type="text/event-stream", chunk=4, stall=4))):
        proxy.process.child.terminate()
        assert proxy.process.child.wait(PATIENCE) == 0


@pytest.fixture
def reloadable(upstream, start_proxy):
    """A proxy, and a function that puts text in front of its routes and signals it."""
    routes = f'[[route]]\nname = "api"\nupstream = "{upstream.url}"\n'
    proxy = start_proxy(config=routes)
    arguments = proxy.process.child.args
    upstream.pages("/items", split(3, 3, 2), total=8)

    def reload(text):
        with open(arguments[arguments.index("--config") + 1], "w") as file:
            file.write(f"{text}\n{routes}")
        proxy.process.child.send_signal(signal.SIGHUP)

    return proxy, reload


def test_sighup_keeps_connections_and_chains(reloadable):
    proxy, reload = reloadable
    with connect(proxy) as client:
        first = ask(client, "/items")
        reload("max_pages = 2")
        proxy.process.wait_for_output("reloaded the configuration")
        second = ask(client, "/items?cursor=c2")
    assert (second.verdict, second.chain) == ("incomplete 6/8 bound-reached", first.chain)


@pytest.mark.parametrize(("text", "cause"), [("max_pagse = 1", "max_pagse"), ("max_pages = ", "line 1")])
def test_a_bad_file_leaves_the_old_one_in_force(reloadable, text, cause):
    proxy, reload = reloadable
    first = proxy.get("/items")
    reload(text)
    proxy.process.wait_for_output(f"(?s)not reloaded.*{cause}")
    assert proxy.verdicts(first.next) == ["more 6/8", "complete 8/8"]


def test_a_change_that_needs_a_restart_is_named(reloadable):
    proxy, reload = reloadable
    reload('retention = "7h"')
    proxy.process.wait_for_output("retention needs a restart")


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_log_holds_no_credential_cursor_or_query_value(upstream, spawn, form):
    options = ["--listen", "127.0.0.1:0", "--admin", "off", "--log-level", "debug", "--log-format", form]
    process = spawn(BINARY, upstream.url, *options)
    process.host = process.wait_for_output(r'listen\W+(127\.0\.0\.1:\d+)[\s"]')[1]
    upstream.on("/items", Reply(records(0, 3), link("/items?cursor=SECRET1")), HANG_UP)
    headers = {"Authorization": "Bearer SECRET2", "Cookie": "session=SECRET3"}
    with connect(process) as client:
        targets = ["/items?q=SECRET4&api_key=SECRET5", "/items?cursor=SECRET1", "/_session/SECRET6/items"]
        assert [ask(client, target, headers).status for target in targets] == [200, 502, 502]
    process.child.terminate()
    process.child.wait(PATIENCE)
    assert "502" in process.output and "SECRET" not in process.output
    if form == "json":
        assert all("level" in json.loads(line) for line in process.output.splitlines())


def test_a_slow_reload_does_not_hold_up_the_store(upstream, start_proxy, redis, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("first")
    proxy = start_proxy(upstream.url, store=redis.url, upstream_header=f"X-Key: ${{file:{secret}}}")
    secret.unlink()
    os.mkfifo(secret)
    proxy.process.child.send_signal(signal.SIGHUP)
    # This opens once the reload is reading, which then lasts until it is closed.
    with open(secret, "w"):
        assert proxy.verdicts(upstream.pages("/items", split(2, 1), total=3)) == ["more 2/3", "complete 3/3"]
