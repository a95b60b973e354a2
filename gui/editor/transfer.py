"""Importing, exporting and discarding a cue's masks, in the background."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QWidget

from audit_engine.data.cue import Cue
from audit_engine.project import mask_transfer
from audit_engine.project.mask_folder import MaskKey
from audit_engine.report.numbers import counted, named
from audit_engine.schema.project import CueEntry
from audit_engine.worker.messages import Failure

from ..state.background import in_background
from ..state.session import Session
from ..widgets.dialogs import choose_file, choose_folder
from ..widgets.label_dialog import ask_label
from ..widgets.notice import Notice
from .cue_list import unused_name


class Transfer(QObject):
    """Adds its entries to `menu`. Each acts on the active cue, in the set being marked."""

    def __init__(self, page: QWidget, session: Session, notice: Notice, menu: QMenu) -> None:
        super().__init__(page)
        self._page, self._session, self._notice = page, session, notice
        self._actions = (
            menu.addAction("Import masks, or a folder of annotations…", self._choose_masks),
            menu.addAction("Import a COCO, CVAT or Label Studio file…", self._choose_annotations),
            menu.addAction("Export masks…", self._choose_export),
            menu.addAction("Discard the proposals", self._discard),
        )
        self._outlines = menu.addAction(
            "Import outlines of the lesion or organ…", self.choose_outlines
        )
        menu.aboutToShow.connect(self._enable)

    def _enable(self) -> None:
        marking = self._session.marking
        cue = marking.cue if marking.images else None
        proposed = any(mask.is_open for mask in marking.masks().values())
        usable = (cue, cue and cue.kind != "fixed", cue, proposed)
        for action, enabled in zip(self._actions, usable, strict=True):
            action.setEnabled(bool(enabled))
        self._outlines.setEnabled(bool(marking.images))

    def choose_outlines(self) -> None:
        def import_as_anatomy(folder: Path) -> None:
            session, cues = self._session, self._session.state.cues
            if not (anatomy := next((each for each in cues if each.kind == "anatomy"), None)):
                name = unused_name("anatomy", cues)
                session.change_cues((*cues, anatomy := session.project.new_cue(name, "anatomy")))
            session.remember(cue=anatomy.id)
            self._import(folder)

        choose_folder(self._page, "Choose the folder of outlines", import_as_anatomy)

    def _choose_masks(self) -> None:
        if (cue := self._session.marking.cue) and cue.kind == "fixed":
            choose_file(self._page, "Choose the region's mask", "Masks (*.png)", self._import)
        elif cue:
            title = f"Choose the folder of masks that show {named(cue.name)}"
            choose_folder(self._page, title, self._import)

    def _choose_annotations(self) -> None:
        choose_file(
            self._page, "Choose the annotations", "Annotations (*.json *.xml)", self._import
        )

    def _choose_export(self) -> None:
        choose_folder(self._page, "Choose where to save the masks", self._export)

    def _import(self, path: Path, label: str = "") -> None:
        def read(outcome: tuple[dict[MaskKey, bytes], Cue]) -> None:
            masks, found = outcome
            self._session.marks.offer(
                masks, partial(self._imported, len(masks), found), undoable=True
            )

        def failed(cue: CueEntry, failure: Failure) -> None:
            self._notice.fail(None if failure.choices else failure)
            if failure.choices:
                ask_label(self._page, cue.name, failure, partial(self._import, path))

        cue, images = self._session.marking.cue, self._session.marking.images
        if cue and images and self._session.flush():
            self._notice.say("neutral", "Importing the masks…", "You can go on painting.")
            work = partial(mask_transfer.read_for_import, cue, path, images, label)
            in_background(self, "files", work, read, partial(failed, cue))

    def _imported(self, given: int, cue: Cue, added: int | Failure) -> None:
        if isinstance(added, Failure):
            self._notice.fail(added)
            return
        kept = given - added
        notes = [f"Already reviewed, and left as they were: {kept:,}."] if kept else []
        if cue.unmatched_masks:
            notes.append(f"Matching no image: {cue.unmatched_masks:,}.")
        if cue.assumed_label:
            notes.append(f"Their only label, “{cue.assumed_label}”, was taken.")
        if cue.background != "black":
            notes.append(f"Their background is {cue.background}. Check one in the picture.")
        self._done(f"{counted(added, 'mask')} imported.", " ".join(notes), undoable=bool(added))

    def _export(self, inside: Path) -> None:
        def work(cue: CueEntry) -> tuple[int, Path]:
            folder = session.export_folder(inside, f"Masks of {cue.id}")
            return mask_transfer.export_masks(session.project.masks, keys, folder), folder

        def done(outcome: tuple[int, Path]) -> None:
            count, folder = outcome
            left = len(masks) - count
            note = f"Unconfirmed proposals were left out: {left:,}." if left else ""
            self._done(f"{counted(count, 'mask')} saved in {folder}", note, undoable=False)

        session, cue = self._session, self._session.marking.cue
        if cue and session.flush():
            masks = session.marks.of(cue)
            keys = [MaskKey(cue.id, image) for image, mask in masks.items() if not mask.proposed]
            in_background(self, "files", partial(work, cue), done, self._notice.fail)

    def _discard(self) -> None:
        def done(count: int | Failure) -> None:
            if isinstance(count, Failure):
                self._notice.fail(count)
            else:
                text = f"{counted(count, 'proposal')} discarded."
                self._done(text, "What you confirmed is kept.", undoable=bool(count))

        if cue := self._session.marking.cue:
            masks = self._session.marking.masks()
            keys = [MaskKey(cue.id, name) for name, mask in masks.items() if mask.is_open]
            self._session.marks.offer(dict.fromkeys(keys), done, undoable=True)

    def _done(self, text: str, note: str, *, undoable: bool) -> None:
        undo = ("Undo", self._session.marks.history.undo) if undoable else None
        self._notice.say("neutral", text, note, undo)
