"""The harness: a scripted upstream, the proxy as a process, and a raw client, all on loopback.

def test_two_pages(upstream, proxy):
    first = upstream.pages("/items", [records(0, 100), records(100, 105)])
    assert [page.verdict for page in proxy.walk(first)] == ["more 100", "ended 105"]
"""

from .client import Client, Response, send
from .lists import link, records, split
from .metrics import Metrics
from .process import ROOT, Process, free_port, run_pagewarden, wait_until
from .proxy import Proxy
from .upstream import HANG_UP, Reply, Request, Upstream

__all__ = [
    "HANG_UP",
    "ROOT",
    "Client",
    "Metrics",
    "Process",
    "Proxy",
    "Reply",
    "Request",
    "Response",
    "Upstream",
    "free_port",
    "link",
    "records",
    "run_pagewarden",
    "send",
    "split",
    "wait_until",
]
