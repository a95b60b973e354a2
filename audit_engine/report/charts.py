"""Charts. No text of the user's goes into them."""

import io
import re
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from audit_engine.report.blocks import ChartColours
from audit_engine.schema import ClassRates, EditTest, Estimate, Performance, Point, ReliabilityBin

ON_PAPER = ChartColours("#1b2530", "#dde2e7", "#dde2e7", ("#1d4f75", "#d98a2b", "#c3ccd5"))

_WIDTH = 7.0
_FONT = 8.5
_MEASURES = {
    "Accuracy": "accuracy",
    "Balanced accuracy": "balanced_accuracy",
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "AUC (× 100)": "auc",
}


def side_by_side(conditions: Sequence[tuple[str, Performance]], colours: ChartColours) -> Figure:
    """Draw up to three conditions, as bars with their intervals."""
    figure, axes = _blank(2.1, colours, left=0.065, bottom=0.12, top=0.85)
    width = 0.25
    for at, (name, performance) in enumerate(conditions):
        rates = [getattr(performance, field) for field in _MEASURES.values()]
        known = [(place, rate) for place, rate in enumerate(rates) if rate]
        x = np.array([place for place, _ in known]) + (at - (len(conditions) - 1) / 2) * width
        values, errors = _with_error_bars([rate for _, rate in known])
        axes.bar(x, values, width * 0.92, color=colours.bars[at], label=name, zorder=2)
        axes.errorbar(
            x, values, errors, fmt="none", ecolor=colours.ink, lw=0.8, capsize=2, zorder=3
        )
        for place, value, top in zip(x, values, values + errors[1], strict=True):
            text = f"{value:.1f}" if 99 < value < 99.95 else f"{value:.0f}"
            axes.text(place, top + 2, text, ha="center", size=_FONT - 1, color=colours.ink)
    axes.set_xticks(range(len(_MEASURES)), _MEASURES)
    axes.set_yticks([0, 25, 50, 75, 100], ["0", "25", "50", "75", "100%"])
    axes.set(xlim=(-0.5, len(_MEASURES) - 0.5), ylim=(0, 110))
    axes.grid(axis="y", color=colours.grid, lw=0.5, zorder=0)
    figure.legend(
        loc="upper center", ncols=3, frameon=False, fontsize=_FONT, labelcolor=colours.ink
    )
    return figure


def effects(tests: Mapping[str, EditTest], tolerance: float, colours: ChartColours) -> Figure:
    """Draw each test's effect on the standard scale, against the tolerance in points."""
    height = 0.62 + 0.27 * len(tests)
    figure, axes = _blank(height, colours, left=0.11, bottom=0.44 / height, top=0.97)
    values, errors = _with_error_bars([test.standard_effect for test in tests.values()])
    axes.axvspan(-tolerance, tolerance, color=colours.band, lw=0)
    axes.axvline(0, color=colours.ink, lw=0.6)
    rows = -np.arange(len(tests))
    axes.errorbar(values, rows, xerr=errors, fmt="o", color=colours.ink, ms=4, lw=1.2, capsize=3)
    low, high = (
        min(-2 * tolerance, *(values - errors[0])),
        max(2 * tolerance, *(values + errors[1])),
    )
    pad = 0.05 * (high - low)
    axes.set(xlim=(low - pad, high + pad), ylim=(0.4 - len(tests), 0.6))
    axes.set_yticks(rows, list(tests))
    caption = "Effect in standard points. The shaded band is the tolerance."
    axes.set_xlabel(caption, size=_FONT, color=colours.ink)
    return figure


def roc(curves: Sequence[tuple[str, Sequence[Point], ClassRates]], colours: ChartColours) -> Figure:
    """Draw one or two curves, which differ in line and marker as well as in colour."""
    figure, axes = _blank(2.3, colours, left=0.1, bottom=0.18, top=0.98)
    axes.plot([0, 100], [0, 100], color=colours.bars[2], lw=0.8)
    for (name, points, rates), colour, line, mark in zip(
        curves, colours.bars, ("-", "--"), "os", strict=False
    ):
        axes.plot(*100 * np.array(points).T, line, color=colour, lw=1.4)
        if rates.sensitivity and rates.specificity and rates.auc:
            point = 100 * (1 - rates.specificity.value), 100 * rates.sensitivity.value
            label = f"{name}, AUC {rates.auc.value:.3f}"
            axes.plot(*point, line + mark, color=colour, mec=colours.ink, ms=6.5, label=label)
    axes.set(xlim=(-3, 103), ylim=(-3, 103))
    axes.set_xlabel("False positives (%)", size=_FONT, color=colours.ink)
    axes.set_ylabel("Sensitivity (%)", size=_FONT, color=colours.ink)
    axes.grid(color=colours.grid, lw=0.5)
    figure.subplots_adjust(right=0.45)
    figure.legend(
        loc="center left",
        bbox_to_anchor=(0.48, 0.58),
        handlelength=3.5,
        frameon=False,
        fontsize=_FONT,
        labelcolor=colours.ink,
    )
    return figure


def reliability(bins: Sequence[ReliabilityBin], colours: ChartColours) -> Figure:
    figure, axes = _blank(1.8, colours, left=0.1, bottom=0.24, top=0.96)
    axes.plot([0, 100], [0, 100], color=colours.bars[1], lw=1, label="Well calibrated")
    values, errors = _with_error_bars([entry.observed for entry in bins])
    scores = [100 * entry.score for entry in bins]
    axes.errorbar(
        scores, values, errors, fmt="o", color=colours.ink, ms=4, lw=0.8, label="Observed"
    )
    axes.set(xlim=(-2, 102), ylim=(-4, 104))
    axes.set_xlabel("The model's score (%)", size=_FONT, color=colours.ink)
    axes.set_ylabel("Truly so (%)", size=_FONT, color=colours.ink)
    axes.grid(color=colours.grid, lw=0.5)
    figure.subplots_adjust(right=0.76)
    figure.legend(loc="center right", frameon=False, fontsize=_FONT, labelcolor=colours.ink)
    return figure


def as_svg(figure: Figure, *, selectable: bool) -> bytes:
    """Render a figure as SVG. Text that is not `selectable` is drawn as outlines, which need no
    font.
    """
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none" if selectable else "path"}):
        figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None})
    # A space is an empty path, about which Qt prints a warning at every use.
    return re.sub(
        rb'(<path id="[^"]+") transform=', rb'\1 d="M 0 0 L 0 0" transform=', buffer.getvalue()
    )


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=300)
    return buffer.getvalue()


def _blank(height: float, colours: ChartColours, **margins: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH, height))
    figure.subplots_adjust(right=0.99, **margins)
    axes = figure.add_subplot()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(colours.grid)
    axes.tick_params(length=0, labelsize=_FONT, labelcolor=colours.ink)
    return figure, axes


def _with_error_bars(estimates: Sequence[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """Return values in percent, and the distances down and up to their bounds."""
    values, lows, highs = 100 * np.array([(e.value, e.low, e.high) for e in estimates]).T
    return values, np.array([values - lows, highs - values]).clip(0)
