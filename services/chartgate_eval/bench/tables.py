"""Markdown."""

from collections.abc import Iterable, Sequence

Row = Sequence[str | float]


def table(header: Row, rows: Iterable[Row]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(figure, line))} |" for line in lines)


def figure(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"


def at_least(value: float, target: float | None) -> str:
    return "" if target is None else f"≥ {figure(target)}: {'met' if value >= target else '**missed**'}"


def at_most(value: float, target: float | None) -> str:
    return "" if target is None else f"≤ {figure(target)}: {'met' if value <= target else '**missed**'}"
