"""The benchmark behind `benches/compare`."""


class BenchmarkError(Exception):
    """A reason why no trustworthy figure can be given."""
