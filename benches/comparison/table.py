"""Markdown tables."""

from dataclasses import dataclass, field


@dataclass
class Table:
    caption: str
    heading: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def add(self, *cells: str) -> None:
        self.rows.append(list(cells))

    def markdown(self) -> str:
        heading, *rows = (f"| {' | '.join(cells)} |" for cells in (self.heading, *self.rows))
        return "\n".join([self.caption, "", heading, "|" + "---|" * len(self.heading), *rows])


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f} µs"


def ratio(figure: float, baseline: float) -> str:
    return f"{figure / baseline:.2f}"
