"""A page of proposals as close-ups. A click changes an image's answer, and Enter accepts all."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QPen,
    QShortcut,
)
from PySide6.QtWidgets import (
    QAbstractButton,
    QGridLayout,
    QLabel,
    QProgressBar,
    QSizePolicy,
    QWidget,
)

from audit_engine.data.decoding import decode
from audit_engine.data.image import Reading
from audit_engine.data.masks import close_up_box, decode_mask, fit_mask
from audit_engine.project import review_pages
from audit_engine.project.review_pages import PAGE, Stage
from audit_engine.report.numbers import counted, named
from audit_engine.worker.messages import Failure

from .. import theme
from ..state.background import in_background
from ..state.page_review import Choice, Entry, PageReview
from ..state.review_queue import ReviewQueue
from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, frame, label, restyle, row, tooltip
from ..widgets.picture import fitted, outlined

_COLUMNS, _SIDE, _CAPTION = 5, 400, 20
_ARROWS = {
    Qt.Key.Key_Left: -1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Up: -_COLUMNS,
    Qt.Key.Key_Down: _COLUMNS,
}
_ANSWERS: dict[Choice, str] = {
    "outline": "It is here",
    "none": "Not in it",
    "paint": "I will paint it",
}
_STAGES: dict[Stage, tuple[str, str]] = {
    "examples": ("Are these the cue?", "CueCheck learns from them, and then looks for the rest."),
    "doubtful": ("The doubtful ones first", "CueCheck learns from each page."),
    "found": ("Are its finds right?", "These are drawn at random, to measure how often they are."),
    "free": ("Did it miss any?", "These are drawn at random from those in which it saw nothing."),
    "rest": ("Enough for the audit", "You may stop now, and leave this page as it is."),
}
_WAITING = (
    "Getting a page ready…",
    "CueCheck is looking through all the images. The first page can take a minute, and the "
    "others a few seconds.",
)
_NOT_RELIABLE = (
    "CueCheck is often wrong here",
    "Go on, as it learns from each page. Until a random check passes, only the images that you "
    "have reviewed can confirm a verdict.",
)


@dataclass(frozen=True)
class _Pictures:
    plain: QImage
    outlined: QImage
    close_up: QImage


def _how_many_more(pages: int) -> str:
    if pages < 2:
        return "This is the last page that the audit needs." if pages else ""
    return f"At most {counted(pages - 1, 'more page')} after this."


def _pictures(file: Path, reading: Reading, outline: bytes | None, colour: str) -> _Pictures:
    pixels = decode(file, reading)
    plain = outlined(pixels, None, colour, _SIDE)
    if outline is None:
        return _Pictures(plain, plain, plain)
    mask = fit_mask(decode_mask(outline), pixels.shape)
    box = close_up_box(mask, 1.05)
    whole = outlined(pixels, mask, colour, _SIDE)
    return _Pictures(plain, whole, outlined(pixels[box], mask[box], colour, _SIDE))


class ReviewTile(QAbstractButton):
    """It shows just what would be recorded: the outline, or the whole image without one."""

    looked_at = Signal()
    moved = Signal(int)
    """An arrow key asks for the tile so many places on."""

    def __init__(self) -> None:
        super().__init__()
        self.entry: Entry | None = None
        self.pictures: _Pictures | None = None
        self.unreadable = False
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        policy.setRetainSizeWhenHidden(True)
        self.setSizePolicy(policy)
        self.clicked.connect(self._step)

    def take(self, entry: Entry | None) -> None:
        self.entry, self.pictures, self.unreadable = entry, None, False
        self.setVisible(entry is not None)
        self.setToolTip(tooltip(entry.name) if entry else "")
        self.describe()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Enter, QEvent.Type.FocusIn):
            self.looked_at.emit()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _ARROWS:
            self.moved.emit(_ARROWS[Qt.Key(event.key())])
        else:
            super().keyPressEvent(event)

    def paintEvent(self, _event: QPaintEvent) -> None:
        if self.entry is None:
            return
        colours, changed = theme.current(), self.entry.changed
        box = self.rect().adjusted(3, 3, -3, -3 - _CAPTION)
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            edge = (
                colours.accent if self.hasFocus() else colours.caution if changed else colours.line
            )
            painter.setPen(QPen(QColor(edge), 3 if changed or self.hasFocus() else 1))
            painter.setBrush(QColor(colours.caution_pale if changed else colours.surface))
            painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 5, 5)
            if shown := self.pictures:
                image = shown.close_up if self.entry.choice == "outline" else shown.plain
                target = QRect(box)
                target.setSize(image.size().scaled(box.size(), Qt.AspectRatioMode.KeepAspectRatio))
                target.moveCenter(box.center())
                painter.drawImage(target, image)
            font = painter.font()
            font.setBold(changed)
            painter.setFont(font)
            painter.setPen(QColor(colours.ink))
            below = QRect(0, box.bottom(), self.width(), _CAPTION + 2)
            painter.drawText(below, Qt.AlignmentFlag.AlignCenter, self.accessibleDescription())

    def _step(self) -> None:
        if self.entry and self.pictures:
            self.entry.step()
            self.describe()
            self.looked_at.emit()

    def describe(self) -> None:
        if entry := self.entry:
            self.setAccessibleName(entry.name)
            self.setAccessibleDescription(f"{'Changed: ' * entry.changed}{_ANSWERS[entry.choice]}")
        self.update()


class ReviewGrid(QWidget):
    accepted = Signal(list)
    """With the images that the user will paint."""

    def __init__(
        self,
        session: Session,
        queue: ReviewQueue,
        review: PageReview,
        leave: Callable[[], None],
        add_cue: Callable[[], None],
        audit: Callable[[], None],
    ) -> None:
        super().__init__()
        self._session, self._queue, self._review = session, queue, review
        self._loading: list[Future[_Pictures]] = []
        self._tiles, grid = [ReviewTile() for _ in range(PAGE)], QGridLayout()
        grid.setSpacing(4)
        for at, tile in enumerate(self._tiles):
            grid.addWidget(tile, *divmod(at, _COLUMNS))
            tile.looked_at.connect(partial(self._enlarge, tile))
            tile.moved.connect(lambda by, at=at: self._focus(at + by))
        self._title, self._why, self._tally = label(role="heading"), label(), label(role="muted")
        self._how, self._whole = (
            label(role="strong"),
            QLabel(alignment=Qt.AlignmentFlag.AlignCenter),
        )
        self._whole.setFixedSize(QSize(236, 180))
        self._whole.setAccessibleName("The whole image")
        self._accept = button("Accept this page (Enter)", self._accept_page, "primary")
        self._none = button("It is in none of these (N)", self._reject_all, "link")
        self._back = button("Back a page (Ctrl+Z)", review.go_back, "link")
        self._more = button("Check more at random", review.sample_more, "link")
        self._another = button("Add another cue…", add_cue, "link")
        self._audit = button("Next: run the audit", audit)
        keys = {
            "Return": self._accept,
            "Enter": self._accept,
            "Y": self._accept,
            "N": self._none,
            "Ctrl+Z": self._back,
        }
        for key, control in keys.items():
            QShortcut(QKeySequence(key), control, control.click).setAutoRepeat(False)
        self._waiting = QProgressBar(textVisible=False, maximum=0)
        words = (self._title, self._waiting, self._why, self._how, self._whole, self._tally)
        # At the foot, so that Accept stays under the pointer from page to page.
        actions = (self._more, self._another, self._back, self._none, self._accept)
        side = column(*words, STRETCH, *actions, spacing=7)
        panel = frame("card", side, 12)
        panel.setFixedWidth(264)
        buttons = row(button("Paint…", leave), STRETCH, self._audit)
        whole = row(grid, column(panel, buttons), spacing=10)
        whole.setStretch(0, 1)
        self.setLayout(whole)
        review.changed.connect(self._fill)
        review.progressed.connect(self._advance)
        session.marks.changed.connect(self._refresh)

    def _fill(self) -> None:
        images, cue, entries = (
            self._session.marking.images,
            self._session.marking.cue,
            self._review.entries,
        )
        for future in self._loading:
            future.cancel()
        self._loading = []
        self._whole.clear()
        self._waiting.setMaximum(0)
        self.setFocus()
        for at, tile in enumerate(self._tiles):
            tile.take(entry := entries[at] if at < len(entries) else None)
            if entry and images and cue:
                work = partial(
                    _pictures, images.folder / entry.name, images.reading, entry.outline, cue.colour
                )
                done = partial(self._loaded, tile, entry)
                self._loading.append(in_background(self, "image", work, done, done))
        self._focus(0)
        self._refresh()

    def _advance(self, _text: str, done: float) -> None:
        self._waiting.setMaximum(100)
        self._waiting.setValue(round(100 * done))

    def _focus(self, at: int) -> None:
        if 0 <= at < len(self._review.entries):
            self._tiles[at].setFocus()

    def _reject_all(self) -> None:
        self._review.reject_all()
        for tile in self._tiles:
            tile.describe()

    def _loaded(self, tile: ReviewTile, entry: Entry, outcome: _Pictures | Failure) -> None:
        if tile.entry is not entry:
            return
        if isinstance(outcome, Failure):
            self._queue.unreadable.add(entry.name)
            tile.unreadable = True
            tile.setAccessibleDescription("Unreadable, and left out")
        else:
            tile.pictures = outcome
        if tile is self._tiles[0]:
            self._enlarge(tile)
        tile.update()
        self._refresh()

    def _enlarge(self, tile: ReviewTile) -> None:
        if tile.entry and tile.pictures:
            image = (
                tile.pictures.outlined if tile.entry.choice == "outline" else tile.pictures.plain
            )
            self._whole.setPixmap(fitted(image, self._whole.size(), self.devicePixelRatioF()))

    def _refresh(self) -> None:
        page, cue = self._review.page, self._session.marking.cue
        if not self.isVisible() or cue is None:
            return
        title, why = _STAGES[page.stage] if page else _WAITING
        masks, at_the_end = self._session.marking.masks(), bool(page and page.stage == "rest")
        unreliable = at_the_end and review_pages.failed_check(masks)
        title, why = _NOT_RELIABLE if unreliable else (title, why)
        self._title.setText(title)
        self._why.setText(f"{why} {_how_many_more(self._review.pages_left)}".strip())
        self._how.setText(
            f"Click any that is wrong about {named(cue.name)}. A loose outline is fine. If one "
            "misses most of it, click twice, to paint it afterwards."
        )
        self._how.setVisible(page is not None)
        seen = all(tile.pictures or tile.unreadable for tile in self._tiles if tile.entry)
        self._accept.setEnabled(page is not None and seen)
        self._none.setEnabled(any(entry.found for entry in self._review.entries))
        self._waiting.setVisible(page is None)
        self._back.setEnabled(self._review.can_go_back)
        found, free = (
            sum(m.proposed and m.marked is k for m in masks.values()) for k in (True, False)
        )
        where = f" of {named(name)}" if (name := self._session.marking.name) else ""
        lines = [
            f"You have reviewed {counted(len(masks) - found - free, 'image')}{where}.",
            f"CueCheck finds it in {found:,} of the other {found + free:,}.",
        ]
        for kind, words in ((True, "Wrong finds"), (False, "Missed")):
            sampled, wrong = review_pages.tally(masks, found=kind)
            lines += [f"{words}: {wrong} of {sampled} at random."] * bool(sampled)
        self._tally.setText("\n".join(lines))
        self._more.setVisible(at_the_end)
        self._another.setVisible(at_the_end)
        is_enough = at_the_end and not unreliable
        restyle(self._audit, "role", "primary" if is_enough else "")
        restyle(self._accept, "role", "" if is_enough else "primary")

    def _accept_page(self) -> None:
        self.accepted.emit(self._review.accept())
