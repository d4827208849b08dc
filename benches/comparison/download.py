"""CPU and peak memory for a body far too large to hold."""

import os
from pathlib import Path
from statistics import median

from . import bodies
from .answers import Answer, expect, expect_no_verdict
from .client import Request, connect
from .lab import Lab, interleave
from .server import Server
from .table import Table, ratio

MIB = 1 << 20
SIZE = 1 << 30


def measure(lab: Lab) -> Table:
    """1 GiB as binary data and as JSON"""
    # It opens like a page; the rest is a hole, which takes no disk space.
    file = lab.publish("export", bodies.page(32_000).body)
    os.truncate(file, SIZE)
    small = bodies.binary(2000)
    lab.publish("small", small)
    table = Table(
        "User and system CPU for one download, and pagewarden's peak resident memory.",
        ["1 GiB of", "pagewarden", "nginx", "times nginx", "peak before", "peak after"],
    )
    with lab.upstream() as origin:
        for kind, media_type in (("binary", "application/octet-stream"), ("json", "application/json")):
            with lab.pagewarden(origin) as proxy, lab.plain_nginx(origin) as plain:
                costs: dict[Server, list[float]] = {proxy: [], plain: []}
                for server in costs:
                    with connect(server) as connection:
                        warm_up = Request("/binary/small", sessions=0).encode(server)
                        Answer(small).check(server, connection.exchange(warm_up))
                before = proxy.peak_resident_bytes()
                for server in interleave(list(costs), lab.rounds):
                    # JSON of this size may be a page, so the proxy must say that it did not read it.
                    flags = "unreadable" if server is proxy and kind == "json" else None
                    costs[server].append(_download(server, f"/{kind}/export", file, flags))
                peaks = [f"{peak / MIB:.1f} MiB" for peak in (before, proxy.peak_resident_bytes())]
            ours, passing = map(median, costs.values())
            table.add(f"`{media_type}`", f"{ours:.2f} s", f"{passing:.2f} s", ratio(ours, passing), *peaks)
    return table


def _download(server: Server, path: str, file: Path, flags: str | None) -> float:
    before = server.cpu_seconds()
    with connect(server) as connection, file.open("rb") as original:
        connection.writer.sendall(Request(path, sessions=0).encode(server))
        status, headers = connection.read_head()
        expect(server, "the status", status, 200)
        expect(server, "the length", headers["content-length"], str(SIZE))
        if flags:
            expect(server, "X-Pagination-Flags", headers.get("x-pagination-flags"), flags)
        else:
            expect_no_verdict(server, headers)
        while piece := original.read(MIB):
            expect(server, "a piece of the body", connection.reader.read(len(piece)), piece)
    return server.cpu_seconds() - before
