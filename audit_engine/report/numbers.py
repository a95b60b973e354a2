"""Figures as a reader sees them."""

from collections.abc import Sequence

from audit_engine.report.blocks import Cell, Link
from audit_engine.schema import Estimate

NONE = "–"


def percent(value: float) -> str:
    return f"{100 * value:.1f}%".replace("-", "−")


def per_hundred(value: float) -> str:
    """Format as a whole number, unless that would turn "nearly all" or "a few" into all or none."""
    whole = round(100 * value)
    return f"{100 * value:.1f}" if whole in (0, 100) and 0 < value < 1 else str(whole)


def points(value: float) -> str:
    rounded = round(100 * value, 1)
    return f"{rounded:+.1f}".replace("-", "−") if rounded else "0.0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("s" if count != 1 else "")


def named(name: str) -> str:
    return f"“{name}”"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str, most: int, *, words: int | None = None) -> str:
    """Shorten the text to fit on one line, for a place with little room.

    The whole text stands elsewhere.
    """
    line = " ".join(text.split()[:words]) + "…" * bool(words and text.split()[words:])
    return line if len(line) <= most else f"{line[: most - 1].rstrip()}…"


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def rate_cell(rate: Estimate | None, link: Link | None = None) -> Cell:
    if rate is None:
        return Cell(NONE)
    return Cell(percent(rate.value), f"{100 * rate.low:.1f} to {100 * rate.high:.1f}", link)


def decimal_cell(figure: Estimate | None, link: Link | None = None) -> Cell:
    if figure is None:
        return Cell(NONE)
    return Cell(f"{figure.value:.3f}", f"{figure.low:.3f} to {figure.high:.3f}", link)


def points_cell(change: Estimate) -> Cell:
    return Cell(points(change.value), f"{points(change.low)} to {points(change.high)}")
