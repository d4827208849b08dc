"""Resident memory for each open chain and each record seen, as growth, which leaves out the fixed costs."""

from dataclasses import replace

from . import bodies
from .answers import expect
from .client import Connection, Request, connect
from .lab import Lab
from .table import Table

NO_EVICTION = "--max-store-bytes", "4096MiB"
SHORT_PAGE_RECORDS = 10
LONG_PAGE_RECORDS = 1000
# Several lengths for each doubling, to catch a hash table both when it is nearly full and when it has just grown.
BASE_PAGES = 20
LENGTHS = range(200, 1001, 20)


def measure(lab: Lab) -> Table:
    """resident bytes for each open chain and each record seen"""
    few = lab.chains // 6
    table = Table(
        f"Growth of resident memory from {few:,} to {lab.chains:,} chains with {SHORT_PAGE_RECORDS} records a page, "
        f"and in one chain\nfrom {BASE_PAGES * LONG_PAGE_RECORDS:,} records to lengths between "
        f"{LENGTHS[0] * LONG_PAGE_RECORDS:,} and {LENGTHS[-1] * LONG_PAGE_RECORDS:,}.",
        ["for each", "bytes"],
    )
    short = _with_list(lab, "short", pages=3, records=SHORT_PAGE_RECORDS)
    for label, lists, pages in (
        ("one-page chain in its own session", 1, 1),
        ("one-page chain, 100 lists a session", 100, 1),
        ("three-page chain in its own session", 1, 3),
    ):
        table.add(label, f"{_bytes_per_chain(short, few, lists, pages):,.0f}")
    per_record = _bytes_per_record(_with_list(lab, "long", pages=LENGTHS[-1], records=LONG_PAGE_RECORDS))
    table.add("record seen, lowest", f"{min(per_record):.1f}")
    table.add("record seen, highest", f"{max(per_record):.1f}")
    return table


def _with_list(lab: Lab, name: str, pages: int, records: int) -> Lab:
    """A lab whose upstream serves this list at `/chain`."""
    lab = replace(lab, directory=lab.directory / name)
    lab.directory.mkdir()
    for number in range(pages):
        lab.publish(f"page-c{number}" if number else "page-", bodies.id_page(number, records))
    return lab


def _bytes_per_chain(lab: Lab, few: int, lists_per_session: int, pages: int) -> float:
    with lab.upstream() as origin, lab.pagewarden(origin, *NO_EVICTION) as proxy, connect(proxy) as connection:

        def resident_after(chains: range) -> int:
            for chain in chains:
                session, shop = divmod(chain, lists_per_session)
                for number in range(pages):
                    _read_page(connection, session, shop, number, SHORT_PAGE_RECORDS)
            return proxy.resident_bytes()

        before = resident_after(range(few))
        return (resident_after(range(few, lab.chains)) - before) / (lab.chains - few)


def _bytes_per_record(lab: Lab) -> list[float]:
    resident = {}
    with lab.upstream() as origin, lab.pagewarden(origin, *NO_EVICTION) as proxy, connect(proxy) as connection:
        for number in range(LENGTHS[-1]):
            _read_page(connection, 0, 0, number, LONG_PAGE_RECORDS)
            resident[number + 1] = proxy.resident_bytes()
    return [(resident[pages] - resident[BASE_PAGES]) / ((pages - BASE_PAGES) * LONG_PAGE_RECORDS) for pages in LENGTHS]


def _read_page(connection: Connection, session: int, shop: int, number: int, records: int) -> None:
    proxy = connection.server
    request = Request(f"/chain?shop=s{shop}" + (f"&cursor=c{number}" if number else ""))
    response = connection.exchange(request.encode(proxy, f"session-{session}"))
    expect(proxy, "the status", response.status, 200)
    expect(proxy, "the state", response.headers.get("x-pagination-state"), "more")
    expect(proxy, "X-Records-Seen", response.headers.get("x-records-seen"), str((number + 1) * records))
