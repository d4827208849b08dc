"""Building blocks for scripted lists."""


def records(start, stop):
    return [{"id": number, "name": f"record {number}"} for number in range(start, stop)]


def split(*sizes):
    """Consecutive records, in pages of these sizes."""
    return [records(sum(sizes[:index]), sum(sizes[: index + 1])) for index in range(len(sizes))]


def link(url, rel="next"):
    return {"Link": f'<{url}>; rel="{rel}"'}
