"""A confusion matrix as a table. Set up shows one, so this must not import the charts."""

from collections.abc import Sequence

from audit_engine.report.blocks import Cell, Link, Table
from audit_engine.schema import Performance

MOST_CLASSES = 15
"""With more, the matrix is too wide to show."""


def confusion(name: str, figures: Performance, classes: Sequence[str]) -> Table:
    """Return the confusion matrix as a table.

    Many or long class names would not fit across, so the columns are then numbered.
    """
    numbered = len(classes) > 4 or max(map(len, classes)) > 14
    rows = [
        [
            Cell(f"{at + 1}. {label}" if numbered else label),
            *(
                Cell(
                    f"{count:,}",
                    link=Link(figures.key, name, label, answer) if count else None,
                    strong=label == answer,
                )
                for answer, count in zip(classes, counts, strict=True)
            ),
        ]
        for at, (label, counts) in enumerate(zip(classes, figures.confusion, strict=True))
    ]
    columns = [str(at + 1) for at in range(len(classes))] if numbered else classes
    return Table(["True class", *columns], rows, name)
