"""Prints results as Markdown tables."""

from collections.abc import Iterable, Sequence


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(head)} |\n|{'---|' * len(head)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def spread(values: Sequence[float]) -> str:
    """How far the median lies above the least."""
    if len(values) < 2:
        return ""
    return f" (+{sorted(values)[len(values) // 2] / min(values) - 1:.0%})"


def judged(value: float, limit: float, digits: int = 2) -> str:
    """A figure that has an upper limit as its target."""
    return f"{value:.{digits}f}" + ("" if value <= limit else " **missed**")
