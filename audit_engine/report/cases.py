"""The patients in a report: their numbers, the key to those, and whose pictures may be shown."""

from audit_engine.schema import TRAINING_SET, AuditResult
from audit_engine.schema.predictions import as_text, spreadsheet

KEY_FILE = "case-key.csv"
AVERAGE_MAPS = "(average maps)"
"""Stands for the mean attribution maps among the hidden pictures. They are drawn on images too."""


class Cases:
    """A case keeps its number throughout a report, whichever pictures are hidden."""

    def __init__(self, result: AuditResult) -> None:
        self._options = result.settings.report
        self.pictures: dict[str, list[str]] = {}
        """The paths of each image's pictures."""
        shown = [cue.examples for cue in result.cues] + [c.examples for c in result.whole_image]
        for example in (example for examples in shown for example in examples):
            self.pictures.setdefault(example.image, []).extend((example.before, example.after))
        for case in result.attribution.examples if result.attribution else ():
            self.pictures.setdefault(case.image, []).extend((case.picture, *case.maps.values()))
        for pair in result.leakage.pairs if result.leakage else ():
            for copy in (copy for copy in (pair.first, pair.second) if copy.picture):
                self.pictures.setdefault(copy.case, []).append(copy.picture or "")
        self.numbers = {image: number for number, image in enumerate(self.pictures, 1)}
        methods = result.attribution.methods if result.attribution else ()
        if means := [path for method in methods for path in method.mean_maps.values()]:
            self.pictures[AVERAGE_MAPS] = means

    def name(self, image: str) -> str:
        return f"Case {self.numbers[image]}" + (f" ({image})" if self._options.file_names else "")

    def may_show(self, *images: str | None) -> bool:
        """Return whether a picture of these images may be printed.

        An average may include a hidden case, so it goes whenever one does.
        """
        hidden = set(self._options.hidden_pictures)
        return self._options.pictures and not (
            hidden if AVERAGE_MAPS in images else hidden & set(images)
        )


def case_key(result: AuditResult) -> bytes:
    """Tabulate which file each numbered case is, which files were left out, and which
    are copies.
    """
    rows = [(f"Case {n}", image, "") for image, n in Cases(result).numbers.items()]
    left_out = {"": result.skipped, **{f"{e.name}: ": e.skipped for e in result.external}}
    if leakage := result.leakage:
        left_out[f"{TRAINING_SET}: "] = leakage.training_skipped
    rows += [("Left out", at + s.image, s.reason) for at, items in left_out.items() for s in items]
    for pair in leakage.pairs if leakage else ():
        reason = f"{'exact' if pair.exact else 'near'} copy of {pair.first.case}"
        rows.append(
            (
                "Duplicate",
                pair.second.case,
                reason + (", with another label" if pair.labels_differ else ""),
            )
        )
    return spreadsheet([("case", "image", "reason"), *(list(map(as_text, row)) for row in rows)])
