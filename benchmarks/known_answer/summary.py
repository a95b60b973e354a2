"""The tables of a run, as Markdown."""

from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.known_answer.audits import MASKS, Record
from benchmarks.known_answer.plan import CLEAR_EFFECT, INNOCENT_LIMIT, ON_THE_LESION


def summarise(records: Sequence[Record]) -> str:
    planted = [r for r in records if r["masks"] in MASKS]
    plain = {
        (r["setup"], r["reliance"]): r["true_effect"] for r in planted if r["temperature"] == 1
    }

    def effect(record: Record) -> float:
        """A timid model's own scores hardly move, so its untempered twin's effect counts too."""
        return max(abs(record["true_effect"]), abs(plain[record["setup"], record["reliance"]]))

    neutral = [r for r in planted if r["reliance"] == "innocent"]
    innocent = [r for r in neutral if effect(r) <= INNOCENT_LIMIT]
    reliant = [r for r in planted if effect(r) >= CLEAR_EFFECT]
    blobs = [r for r in records if r["masks"] in ("background", "anatomy")]
    outlines = [r for r in records if r["masks"] in ON_THE_LESION]
    with_anatomy = [r for r in outlines if r["outlined"]]
    groups = {
        "Innocent models and decoys, all": innocent + blobs + outlines,
        "Innocent models": innocent,
        "Trained without the link, but truly moved": [
            r for r in neutral if effect(r) > INNOCENT_LIMIT
        ],
        "Decoy on background": [r for r in blobs if r["masks"] == "background"],
        "Decoy on anatomy": [r for r in blobs if r["masks"] == "anatomy"],
        "Decoy along the lesion, anatomy outlined": with_anatomy,
        "Decoy along the lesion, no outline given": [r for r in outlines if not r["outlined"]],
        **{f"Effect of 0.10 or more, {name} marked": _sized(reliant, name) for name in _SIZES},
        "Effect of 0.10 or more, 30 marked, anatomy outlined": [
            r for r in _sized(reliant, "30") if r["outlined"]
        ],
        "Strong shortcut, 10 marked": [
            r for r in _sized(planted, "10") if r["reliance"] == "strong"
        ],
        "Effect of 0.10 or more, timid model": [r for r in reliant if r["temperature"] < 1],
        "Effect of 0.10 or more, overconfident": [r for r in reliant if r["temperature"] > 1],
        "Effect between 0.03 and 0.10": [
            r for r in planted if INNOCENT_LIMIT < effect(r) < CLEAR_EFFECT
        ],
    }
    lines = [
        f"{len(records)} audits of {len({(r['setup'], r['reliance']) for r in records})} models. "
        f"{sum(bool(r['edited']) for r in records)} stopped early.",
        "",
        "| Audits of | Count | `shortcut` | `small_at_most` | Black-out and t-test alarm |",
        "| --- | --- | --- | --- | --- |",
    ]
    for name, rows in groups.items():
        if rows:
            alleged = _share(rows, lambda r: r["answer"] == "shortcut")
            cleared = _share(rows, lambda r: r["answer"] == "small_at_most")
            alarm = _share(rows, lambda r: r["t_test_alarm"])
            lines.append(f"| {name} | {len(rows)} | {alleged} | {cleared} | {alarm} |")
    tables = (
        [lines, _clearing(innocent), _errors(planted), _coverage(planted)] if planted else [lines]
    )
    return "\n\n".join("\n".join(table) for table in tables)


_SIZES = {"10": (10, 10), "30": (30, 30), "100": (100, 100), "150": (150, 150), "all": (200, 9999)}


def _sized(records: Sequence[Record], name: str) -> list[Record]:
    low, high = _SIZES[name]
    return [r for r in records if low <= r["marked"] <= high]


def _share(records: Sequence[Record], test: Callable[[Record], bool]) -> str:
    return f"{np.mean([test(record) for record in records]):.1%}"


def _clearing(innocent: Sequence[Record]) -> list[str]:
    lines = [
        "| Innocent models, with marked images | Count | `small_at_most` | By an ideal test "
        "| Median `at_most` |",
        "| --- | --- | --- | --- | --- |",
    ]
    for name in ("30", "100", "150", "all"):
        if rows := _sized(innocent, name):
            cleared = _share(rows, lambda r: r["answer"] == "small_at_most")
            ideal = _share(rows, lambda r: r["ideal_clears"])
            bound = 100 * np.median([r["at_most"] for r in rows])
            lines.append(
                f"| {name.capitalize()} | {len(rows)} | {cleared} | {ideal} | {bound:.1f} |"
            )
    return lines


def _errors(planted: Sequence[Record]) -> list[str]:
    lines = [
        "| Balanced accuracy, 500 images or more | Count | Mean error | Worst |",
        "| --- | --- | --- | --- |",
    ]
    whole = [r for r in planted if r["images"] >= 500 and r["masks"] != "incomplete"]
    for name, rows, estimate in (
        ("Without the cue", whole, "without"),
        ("Without the cue, by black-out", whole, "black"),
        ("Reversed", [r for r in whole if r["favours_last"]], "reversed"),
    ):
        truth = "true_reversed_here" if estimate == "reversed" else "true_without_here"
        values = [r["black"] if estimate == "black" else r[estimate]["value"] for r in rows]
        errors = 100 * np.abs(np.array(values) - [r[truth] for r in rows])
        if rows:
            lines.append(f"| {name} | {len(rows)} | {errors.mean():.2f} | {errors.max():.2f} |")
    return lines


def _coverage(planted: Sequence[Record]) -> list[str]:
    def covers(interval: Record, truth: float) -> bool:
        return bool(interval["low"] <= truth <= interval["high"])

    covering = [r for r in planted if r["masks"] != "incomplete" and r["without"]]
    comparable = [
        r
        for r in covering
        if r["favours_last"] and r["tests"][0]["among"] is None and r["tests"][0]["score_of"]
    ]
    accuracy = _share(covering, lambda r: covers(r["without"], r["true_without"]))
    effect = _share(comparable, lambda r: covers(r["tests"][0]["effect"], r["true_effect"]))
    cost = _share(covering, lambda r: covers(r["cost"], r["true_cost"]))
    bound = _share(covering, lambda r: abs(r["true_standard_effect"]) <= r["at_most"])
    return [
        "| 95% interval of | Count | Covers the truth |",
        "| --- | --- | --- |",
        f"| Balanced accuracy without the cue | {len(covering)} | {accuracy} |",
        f"| The effect of removal | {len(comparable)} | {effect} |",
        f"| `cost` | {len(covering)} | {cost} |",
        f"| `at_most` | {len(covering)} | {bound} |",
    ]


def case_table(records: Sequence[Record]) -> str:
    """Return one row for each audit, with its balanced accuracies beside the truth."""
    lines = [
        "| Mark, model | Images | As given | Without: truth, estimate | Reversed: truth, estimate "
        "| True effect | `at_most` | `answer` |",
        "| --- " * 8 + "|",
    ]
    for r in records:
        pairs = (
            f"{100 * r[f'true_{name}_here']:.1f}, {100 * r[name]['value']:.1f}"
            for name in ("without", "reversed")
        )
        lines.append(
            f"| {r['setup'].split('-')[1]}, {r['reliance']} | {r['images']} "
            f"| {100 * r['as_given']['value']:.1f} | {' | '.join(pairs)} "
            f"| {100 * r['true_standard_effect']:.1f} | {100 * r['at_most']:.1f} "
            f"| `{r['answer']}` |"
        )
    return "\n".join(lines)
