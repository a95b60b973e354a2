"""Light and dark colours, following the system, and icons drawn in them."""

from dataclasses import asdict, dataclass
from importlib import resources
from string import Template

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from audit_engine.report.blocks import ChartColours

_ASSETS = "audit_engine.assets"


@dataclass(frozen=True)
class Colours:
    window: str = "#f3f5f8"
    surface: str = "#ffffff"
    hover: str = "#ebeff3"
    selected: str = "#dcebf7"
    line: str = "#dde2e8"
    edge: str = "#b4bec9"
    ink: str = "#1b2530"
    muted: str = "#566372"
    faint: str = "#929ca8"
    accent: str = "#17618f"
    accent_hover: str = "#124e74"
    on_accent: str = "#ffffff"
    alarm: str = "#b0241d"
    alarm_pale: str = "#fcedeb"
    caution: str = "#855600"
    caution_pale: str = "#fdf4dd"

    @property
    def chart(self) -> ChartColours:
        return ChartColours(self.ink, self.line, self.line, (self.accent, "#d98a2b", self.edge))


LIGHT = Colours()
DARK = Colours(
    window="#161b21",
    surface="#1f262e",
    hover="#2a333d",
    selected="#24415a",
    line="#333d48",
    edge="#56636f",
    ink="#e7ecf1",
    muted="#a3afbc",
    faint="#6c7884",
    accent="#6cb8ee",
    accent_hover="#8fcaf4",
    on_accent="#0d1b26",
    alarm="#ff938a",
    alarm_pale="#3d2425",
    caution="#f0c060",
    caution_pale="#39311d",
)


def current() -> Colours:
    return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT


def follow_system(app: QApplication) -> None:
    app.setStyle("Fusion")
    font = app.font()
    font.setPointSizeF(max(10.0, font.pointSizeF()))
    if app.devicePixelRatio() > 1:  # Letters that are fitted to pixels and then scaled space badly.
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    app.setFont(font)
    app.setWindowIcon(icon("app"))

    def adopt(scheme: Qt.ColorScheme) -> None:
        apply(app, DARK if scheme == Qt.ColorScheme.Dark else LIGHT)

    app.styleHints().colorSchemeChanged.connect(adopt)
    adopt(app.styleHints().colorScheme())


def apply(app: QApplication, colours: Colours) -> None:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.surface), QColor(colours.window))
    inks = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    for roles, colour in (
        (inks, colours.ink),
        ((role.Base, role.ToolTipBase), colours.surface),
        ((role.AlternateBase,), colours.hover),
        ((role.Highlight, role.Link, role.Accent), colours.accent),
        ((role.HighlightedText,), colours.on_accent),
        ((role.PlaceholderText,), colours.faint),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in inks:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours.faint))
    app.setPalette(palette)
    tick = resources.files(_ASSETS) / f"tick-{'dark' if colours is DARK else 'light'}.svg"
    sheet = Template(_asset("theme.qss"))
    app.setStyleSheet(sheet.substitute(asdict(colours), tick=str(tick).replace("\\", "/")))


def icon(name: str) -> QIcon:
    drawn = QIcon()
    colours = current()
    for mode, colour in ((QIcon.Mode.Normal, colours.ink), (QIcon.Mode.Disabled, colours.faint)):
        svg = _asset(f"{name}.svg").replace("currentColor", colour)
        pixmap = QPixmap(128, 128)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            QSvgRenderer(QByteArray(svg.encode())).render(painter)
        drawn.addPixmap(pixmap, mode)
    return drawn


def _asset(name: str) -> str:
    return resources.files(_ASSETS).joinpath(name).read_text(encoding="utf-8")
