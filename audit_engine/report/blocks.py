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


@dataclass(frozen=True)
class Pictures:
    pictures: Sequence[Picture]
    columns: int = 4


@dataclass(frozen=True)
class Headline:
    """The main figures, with one case before and after beside them."""

    table: Table
    pictures: Pictures


@dataclass(frozen=True)
class Signatures:
    """Roles and names, each with room on paper to sign and date."""

    rows: Sequence[tuple[str, str]]


Block = (
    Heading | Text | Callout | Facts | Table | TableRow | Chart | Pictures | Headline | Signatures
)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
