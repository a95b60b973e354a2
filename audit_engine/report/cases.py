"""The patients in a report: their numbers, the key to those, and whose pictures may be shown."""

from audit_engine.schema import TRAINING_SET, AuditResult
from audit_engine.schema.predictions import as_text, spreadsheet

KEY_FILE = "case-key.csv"


class Cases:
    """A case keeps its number throughout a report, whichever pictures are hidden."""

    def __init__(self, result: AuditResult) -> None:
        self._options = result.settings.report
        shown = [cue.examples for cue in result.cues] + [c.examples for c in result.whole_image]
        maps = result.attribution.examples if result.attribution else ()
        pairs = result.leakage.pairs if result.leakage else ()
        pictured = [
            *(each.image for examples in shown for each in examples),
            *(each.image for each in maps),
            *(copy.case for pair in pairs for copy in (pair.first, pair.second) if copy.picture),
            *(each.image for cue in result.cues for each in cue.illustrations),
        ]
        self.numbers = {image: number for number, image in enumerate(dict.fromkeys(pictured), 1)}

    def name(self, image: str) -> str:
        return f"Case {self.numbers[image]}" + (f" ({image})" if self._options.file_names else "")

    def may_show(self, *images: str | None) -> bool:
        """Return whether a picture of these images may be printed."""
        return self._options.pictures and set(self._options.hidden_pictures).isdisjoint(images)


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
