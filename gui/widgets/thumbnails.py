"""A grid of thumbnails that loads only what is in view."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, QStringListModel, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from audit_engine.data.decoding import decode
from audit_engine.data.image import Reading
from audit_engine.data.masks import decode_mask
from audit_engine.project.mask_folder import MaskKey
from audit_engine.schema.project import CueEntry

from .. import theme
from ..state.background import in_background
from ..state.marks import Marks
from .basic import tooltip
from .picture import outlined

Index = QModelIndex | QPersistentModelIndex
_KEPT, _QUEUED = 600, 120
_BADGES = {"marked": "Marked", "free": "Without it", "unreadable": "Damaged mask"}


@dataclass(frozen=True)
class Tile:
    caption: str
    outline: bytes | None = None
    """A mask's file."""
    colour: str = "#ffffff"


def mask_tile(marks: Marks, cue: CueEntry | None, image: str, caption: str) -> Tile:
    """Return a tile with the cue's outline, and a last line on how far the image is reviewed."""
    if cue is None or cue.kind == "fixed":
        return Tile(caption)
    key, status = MaskKey(cue.id, image), marks.status(cue, image)
    outline, words = marks.painted(key), _BADGES.get(status, "Not reviewed")
    if status == "proposed":
        return Tile(f"{caption}\n{'Found' if outline else 'Not found'}, to check", outline)
    return Tile(f"{caption}\n{words}", outline, cue.colour)


class Thumbnails(QListView):
    def __init__(self, picture: QSize, caption_lines: int, describe: Callable[[int], Tile]) -> None:
        super().__init__()
        self._model = _Images(self, 2 * picture.width())
        self.setModel(self._model)
        text = caption_lines * self.fontMetrics().height()
        self.tile_size = picture + QSize(10, 12 + text)
        self.setItemDelegate(_Painter(self, self._model, picture, describe))
        self.setAccessibleName("Images")
        self.setProperty("role", "plain")
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setUniformItemSizes(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setResizeMode(QListView.ResizeMode.Adjust)

    def show_images(self, folder: Path, names: Sequence[str], reading: Reading) -> None:
        self._model.replace(folder, names, reading)


class _Images(QStringListModel):
    """Qt asks for the row count once per row, which is too slow to answer from Python."""

    def __init__(self, view: QListView, side: int) -> None:
        super().__init__(view)
        self._view, self._side = view, side
        self._folder, self._reading = Path(), Reading()
        self._names: Sequence[str] = ()
        self._images: OrderedDict[Path, QImage] = OrderedDict()
        self._loading: OrderedDict[Path, Future[QImage]] = OrderedDict()

    def replace(self, folder: Path, names: Sequence[str], reading: Reading) -> None:
        if reading != self._reading:
            self._images.clear()
        self._folder, self._names, self._reading = folder, names, reading
        self.setStringList([""] * len(names))

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(self._names[index.row()])
        return self._names[index.row()] if role == Qt.ItemDataRole.AccessibleTextRole else None

    def image(self, row: int, tile: Tile) -> QImage | None:
        """Return a thumbnail: None while it loads, and a null image if it cannot be read."""
        path = self._folder / self._names[row]
        if path not in self._images and path not in self._loading:
            self._loading[path] = in_background(
                self,
                "thumbnails",
                partial(_thumbnail, path, self._reading, self._side, tile),
                partial(self._loaded, path),
                lambda _failure: self._loaded(path, QImage()),
            )
            if len(self._loading) > _QUEUED:  # The oldest has long scrolled out of view.
                self._loading.popitem(last=False)[1].cancel()
        return self._images.get(path)

    def _loaded(self, path: Path, image: QImage) -> None:
        self._loading.pop(path, None)
        self._images[path] = image
        if len(self._images) > _KEPT:
            self._images.popitem(last=False)
        self._view.viewport().update()


class _Painter(QStyledItemDelegate):
    def __init__(
        self, view: Thumbnails, images: _Images, picture: QSize, describe: Callable[[int], Tile]
    ) -> None:
        super().__init__(view)
        self._size, self._images = view.tile_size, images
        self._picture, self._describe = picture, describe

    def sizeHint(self, _option: QStyleOptionViewItem, _index: Index) -> QSize:
        return self._size

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colours, tile, cell = theme.current(), self._describe(index.row()), option.rect
        painter.save()
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(colours.accent), 2))
            painter.setBrush(QColor(colours.selected))
            painter.drawRoundedRect(cell.adjusted(1, 1, -1, -1), 6, 6)
        box = QRect(cell.x() + 5, cell.y() + 5, self._picture.width(), self._picture.height())
        font = painter.font()
        font.setPointSizeF(8.5)
        painter.setFont(font)
        painter.setPen(QColor(colours.ink))

        image = self._images.image(index.row(), tile)
        if image is None or image.isNull():
            painter.fillRect(box, QColor(colours.line))
            painter.drawText(
                box, Qt.AlignmentFlag.AlignCenter, "" if image is None else "Unreadable"
            )
        else:
            target = QRect(box)
            target.setSize(image.size().scaled(box.size(), Qt.AspectRatioMode.KeepAspectRatio))
            target.moveCenter(box.center())
            painter.drawImage(target, image)
        metrics, elide = painter.fontMetrics(), Qt.TextElideMode.ElideRight
        lines = (metrics.elidedText(line, elide, box.width()) for line in tile.caption.split("\n"))
        below = cell.adjusted(0, box.height() + 7, 0, 0)
        painter.drawText(below, Qt.AlignmentFlag.AlignHCenter, "\n".join(lines))
        painter.restore()


def _thumbnail(path: Path, reading: Reading, side: int, tile: Tile) -> QImage:
    mask = decode_mask(tile.outline) if tile.outline else None
    return outlined(decode(path, reading), mask, tile.colour, side)
