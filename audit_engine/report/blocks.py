"""The pieces that a report is made of. The window and the PDF each know how to show them.

Every string here is plain text, never markup.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["alarm", "caution", "neutral"]
"""There is no reassuring tone: finding no effect of one region says nothing of the model."""


@dataclass(frozen=True)
class ChartColours:
    ink: str
    grid: str
    band: str
    bars: tuple[str, str, str]
    """Far apart in lightness, so that they differ in greyscale too."""


@dataclass(frozen=True)
class Link:
    """The rows of predictions.csv behind a figure."""

    key: str
    title: str
    label: str | None = None
    predicted: str | None = None


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    link: Link | None = None
    strong: bool = False


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["body", "note", "lead", "bullet"] = "body"


@dataclass(frozen=True)
class Callout:
    tone: Tone
    label: str
    headline: str
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Facts:
    """Pairs of a short term or question and its answer."""

    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str
    of_words: bool = False
    """Its cells are sentences, not figures."""
    shares: Sequence[float] = (0.4, 0.14, 0.46)
    """For a table of words, each column's part of the width."""


@dataclass(frozen=True)
class TableRow:
    """Small tables that stand side by side."""

    tables: Sequence[Table]


@dataclass(frozen=True)
class Chart:
    figure: "Callable[[ChartColours], Figure]"
    title: str


@dataclass(frozen=True)
class Picture:
    path: str
    """Relative to the audit's folder."""
    caption: str
    image: str | None = None
    """The source image's name. The window may show it; the PDF never does."""
    drawn_over: str | None = None
    """For a map, the plain picture of the same image, in which any text is easier to find."""


@dataclass(frozen=True)
class Pictures:
    pictures: Sequence[Picture]
    columns: int = 4


@dataclass(frozen=True)
class Bar:
    label: str
    figure: Cell
    share: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Bars:
    """A bar chart of rates from 0 to 1. It is set as text, so that it can hold the user's words."""

    groups: Sequence[tuple[str, Sequence[Bar]]]
    """Each with its heading."""
    note: str


@dataclass(frozen=True)
class Headline:
    """One case before and after, and the main figures."""

    pictures: Pictures
    note: str
    """About the pictures."""
    bars: Bars


@dataclass(frozen=True)
class Signatures:
    """Roles and names, each with room on paper to sign and date."""

    rows: Sequence[tuple[str, str]]
    decisions: Sequence[str] = ()
    """To tick by hand."""


Block = (
    Heading
    | Text
    | Callout
    | Facts
    | Table
    | TableRow
    | Chart
    | Pictures
    | Bars
    | Headline
    | Signatures
)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    extras: Sequence[Block] = ()
    """Further detail for the window and the exported tables. The PDF leaves it out."""
    one_line: str = ""
    """For an analysis that found nothing, all that the PDF says of it."""

    @classmethod
    def of(
        cls, title: str, blocks: Sequence[Block], extras: Sequence[Block] = (), *, unless: str = ""
    ) -> "Section":
        """Return the section in full, `unless` there is a line to say that it found nothing."""
        return cls(title, (), [*blocks, *extras], unless) if unless else cls(title, blocks, extras)
