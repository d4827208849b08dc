"""The time that a proxy adds to a request when it is mostly idle."""

import time
from contextlib import ExitStack
from statistics import quantiles

from . import bodies
from .answers import Answer
from .client import Request, connect
from .lab import Lab, interleave
from .server import Server
from .table import Table, microseconds

RATE = 200
WARM_UP_REQUESTS = 100


def measure(lab: Lab) -> Table:
    """the time added to a request on one connection, at 200 requests a second"""
    count = RATE * lab.seconds * lab.rounds
    table = Table(
        f"{count:,} requests on each path, over one connection at {RATE} a second.",
        ["page", "path", "median", "99th percentile", "added to the median", "added to the 99th percentile"],
    )
    with lab.upstream() as origin:
        for kilobytes in (2, 32):
            page = bodies.page(kilobytes * 1000)
            lab.publish(f"orders-{kilobytes}", page.body)
            with lab.plain_nginx(origin) as plain, lab.pagewarden(origin) as proxy:
                answers = {origin: Answer(page.body), plain: Answer(page.body), proxy: Answer(page.body, page.records)}
                times = _time_requests(Request(f"/json/orders-{kilobytes}"), answers, count)
            direct = _median_and_tail(times[origin])
            table.add(f"{kilobytes} KB", "direct", *map(microseconds, direct), "", "")
            for server in (plain, proxy):
                through = _median_and_tail(times[server])
                added = [total - base for total, base in zip(through, direct, strict=True)]
                table.add(f"{kilobytes} KB", server.name, *map(microseconds, [*through, *added]))
    return table


def _time_requests(request: Request, answers: dict[Server, Answer], count: int) -> dict[Server, list[float]]:
    times: dict[Server, list[float]] = {server: [] for server in answers}
    interval = 1 / (RATE * len(answers))
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for server in answers]
        for connection in interleave(connections, WARM_UP_REQUESTS + count):
            server = connection.server
            encoded = request.encode(server, f"session-{len(times[server]) % request.sessions}")
            start = time.perf_counter()
            response = connection.exchange(encoded)
            times[server].append(time.perf_counter() - start)
            answers[server].check(server, response)
            time.sleep(max(0.0, start + interval - time.perf_counter()))
    return {server: samples[WARM_UP_REQUESTS:] for server, samples in times.items()}


def _median_and_tail(samples: list[float]) -> tuple[float, float]:
    percentiles = quantiles(samples, n=100, method="inclusive")
    return percentiles[49], percentiles[98]
