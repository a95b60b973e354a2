"""The patients in a report: their numbers, the key to those, and whose pictures may be shown."""

from audit_engine.predictions import as_text, spreadsheet
from audit_engine.result import AuditResult

KEY_FILE = "case-key.csv"
AVERAGE_MAPS = "(average maps)"
"""Stands for the mean attribution maps among the hidden pictures. They are drawn on images too."""


class Cases:
    """A case keeps its number throughout a report, whichever pictures are hidden."""

    def __init__(self, result: AuditResult) -> None:
        self._options = result.settings.report
        self.pictures: dict[str, list[str]] = {}
        """The paths of each image's pictures."""
        for example in (example for cue in result.cues for example in cue.examples):
            self.pictures.setdefault(example.image, []).extend((example.before, example.after))
        for case in result.attribution.examples if result.attribution else ():
            self.pictures.setdefault(case.image, []).extend((case.picture, *case.maps.values()))
        self.numbers = {image: number for number, image in enumerate(self.pictures, 1)}
        methods = result.attribution.methods if result.attribution else ()
        if means := [path for method in methods for path in method.mean_maps.values()]:
            self.pictures[AVERAGE_MAPS] = means

    def name(self, image: str) -> str:
        return f"Case {self.numbers[image]}" + f" ({image})" * self._options.file_names

    def may_show(self, *images: str | None) -> bool:
        """An average may include a hidden case, so it goes whenever one does."""
        hidden = set(self._options.hidden_pictures)
        return self._options.pictures and not (
            hidden if AVERAGE_MAPS in images else hidden & set(images)
        )


def case_key(result: AuditResult) -> bytes:
    """Which file each numbered case is, and which files were left out."""
    numbered = [(f"Case {n}", as_text(image), "") for image, n in Cases(result).numbers.items()]
    skipped = [("Left out", as_text(item.image), item.reason) for item in result.skipped]
    return spreadsheet([("case", "image", "reason"), *numbered, *skipped])
