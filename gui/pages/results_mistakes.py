"""The model's mistakes in a grid, to be tagged with a cause, relabelled or excluded."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QComboBox, QListView, QWidget

from audit_engine.data.decoding import decode
from audit_engine.data.image import Reading
from audit_engine.data.image_set import ImageSet
from audit_engine.report.numbers import clipped, counted, named, per_hundred
from audit_engine.schema import AuditResult
from audit_engine.schema.predictions import Prediction
from audit_engine.worker.messages import GroupAlike, Job

from ..editor.menus import drop_down
from ..state.background import in_background
from ..state.mistakes import Entry, Review, flipped_by, read_answers
from ..state.session import Session
from ..widgets.backbone_dialog import offer_backbone
from ..widgets.basic import STRETCH, button, clear, column, holder, label, literal, row
from ..widgets.dialogs import Dialog
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from ..widgets.picture import PictureView, outlined
from ..widgets.thumbnails import Thumbnails, Tile

_MISTAKES, _ALL, _CHANGED = -1, -2, -3
"""The lists other than a cue's, which goes by its position."""
_MOST_GROUPED, _SIDE = 300, 330
_HYPOTHESES = (
    "These only look alike. What they share is a hypothesis: tag it, and test it as a cue."
)


class MistakesDialog(Dialog):
    to_paint = Signal(list, str, str)
    """Images to open on the Mark step, the first to show, and words for what they are."""

    def __init__(
        self, parent: QWidget, session: Session, run: Path, result: AuditResult, images: ImageSet
    ) -> None:
        size = QSize(1300, 900).boundedTo(parent.window().size() - QSize(40, 30))
        super().__init__(parent, "Look at the mistakes", size)
        self._session, self._run, self._result, self._dataset = session, run, result, images
        self._review, self._rows = Review(session), list[Prediction]()
        self.entries: list[Entry] = []
        self._notice, self._job = Notice(dismissable=True), JobPanel(session.worker)
        self._lists, self._groups = QComboBox(), QComboBox()
        self._group = button("Group similar ones", self._ask_for_groups)
        self._about, self._changes = label(role="muted"), label(role="muted")
        self._grid = Thumbnails(QSize(138, 104), 3, self._tile)
        self._grid.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self._close_up = column(spacing=4)
        side = holder(column(self._close_up, STRETCH))
        side.setFixedWidth(_SIDE)
        self._cause = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._cause.setMinimumWidth(220)
        self._tag = button("Tag", lambda: self._set_tag(self._cause.currentText()))
        self._untag = button("Remove tag", partial(self._set_tag, ""), "link")
        self._exclude = button("Exclude", self._toggle_exclusion)
        self._relabel, labels = drop_down("Correct its label")
        for name in sorted({case.label_as_read or case.label for case in images.cases}):
            labels.addAction(literal(name), partial(self._correct, name))
        self._use, self._uses = drop_down("Use a tag")
        for box, name in ((self._lists, "Show"), (self._groups, "Group"), (self._cause, "Cause")):
            box.setAccessibleName(name)
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        field = self._cause.lineEdit()
        assert field
        field.setPlaceholderText("The cause, such as hair")
        field.setMaxLength(60)
        field.returnPressed.connect(self._tag.click)
        close = self.present(
            row(self._lists, self._group, self._groups, STRETCH),
            self._about,
            self._job,
            self._notice,
            row(self._grid, side, spacing=14),
            row(
                self._cause,
                self._tag,
                self._untag,
                self._use,
                STRETCH,
                self._relabel,
                self._exclude,
            ),
            self._changes,
            confirm="Close",
            cancel=None,
        )
        close.setDefault(False)  # Enter tags.
        self._groups.hide()
        self._lists.activated.connect(self._list_chosen)
        self._groups.activated.connect(self._show_list)
        self._uses.aboutToShow.connect(self._offer_uses)
        self._cause.editTextChanged.connect(self._offer_actions)
        self._grid.selectionModel().selectionChanged.connect(self._offer_actions)
        self._grid.selectionModel().currentChanged.connect(self._look_closer)
        self._grid.activated.connect(self._open)
        self.finished.connect(self._job.stop)
        session.failed.connect(self._notice.fail)
        self._offer_actions()
        in_background(
            self, "report", partial(read_answers, run, result), self._adopt, self._notice.fail
        )

    def _adopt(self, rows: list[Prediction]) -> None:
        self._rows = rows
        wrong = sum(row.predicted != row.label for row in rows)
        self._lists.addItem(f"Mistakes ({wrong:,})", _MISTAKES)
        for at, cue in enumerate(self._result.cues):
            if cue.flips:
                name = named(clipped(cue.name, 40))
                among = f" of {cue.sampling.tested:,} tested" if cue.sampling else ""
                self._lists.addItem(f"Answers that {name} flips ({cue.flipped:,}{among})", at)
        self._lists.addItem(f"All the images ({len(rows):,})", _ALL)
        self._lists.addItem("Those that you relabelled or excluded", _CHANGED)
        self._list_chosen()
        self._recorded()

    def _listed(self) -> tuple[list[Entry], str]:
        """Return the chosen list, and a sentence about it."""
        chosen, settings = self._lists.currentData(), self._session.state.settings
        if chosen >= 0:
            cue = self._result.cues[chosen]
            some = f" These are the {len(cue.flips)} that moved most." * (
                cue.flipped > len(cue.flips)
            )
            return flipped_by(cue), f"Each is shown as the model saw it after the edit.{some}"
        entries = [
            self._entry(r) for r in self._rows if chosen != _MISTAKES or r.predicted != r.label
        ]
        if chosen == _CHANGED:
            known, changed = (
                {e.image: e for e in entries},
                {*settings.corrected_labels, *settings.excluded},
            )
            cases = (case for case in self._dataset.cases if case.name in changed)
            entries = [known.get(c.name) or Entry(c.name, c.label, "") for c in cases]
        hint = "The most confident mistakes come first. Select one, or several with Ctrl or Shift."
        return entries, hint if entries else "There are none."

    def _entry(self, row: Prediction) -> Entry:
        score = per_hundred(row.scores[self._result.classes.index(row.predicted)])
        return Entry(row.image, row.label, f"Model: {row.predicted}, {score}%")

    def _list_chosen(self) -> None:
        self._job.stop()
        self._groups.clear()
        self._groups.hide()
        self._group.setVisible(self._lists.currentData() == _MISTAKES)
        self._show_list()

    def _show_list(self) -> None:
        self.entries, about = self._listed()
        if group := self._groups.currentData():
            self.entries, about = [e for e in self.entries if e.image in group], _HYPOTHESES
        self._about.setText(about)
        if self._lists.currentData() >= 0:
            self._grid.show_images(self._run, [e.edited or "" for e in self.entries], Reading())
        else:
            names = [entry.image for entry in self.entries]
            self._grid.show_images(self._dataset.folder, names, self._dataset.reading)
        self._session.revealed.emit([entry.image for entry in self.entries])
        clear(self._close_up)
        self._grid.setCurrentIndex(self._grid.model().index(0, 0))
        self._offer_actions()

    def _tile(self, at: int) -> Tile:
        entry, settings = self.entries[at], self._session.state.settings
        corrected = settings.corrected_labels.get(entry.image)
        truth = f"Relabelled {corrected}" if corrected else f"Labelled {entry.label}"
        notes = ["Excluded"] * (entry.image in settings.excluded)
        notes += [named(tag)] if (tag := self._review.tags.get(entry.image)) else []
        return Tile(f"{truth}\n{entry.answer}\n{', '.join(notes)}")

    def _look_closer(self) -> None:
        def show(image: QImage) -> None:
            if self._current() == entry:
                clear(self._close_up)
                views = [("Untouched", image)]
                views += (
                    [("As edited", QImage(str(self._run / entry.edited)))] if entry.edited else []
                )
                for caption, picture in (view for view in views if not view[1].isNull()):
                    self._close_up.addWidget(PictureView(picture, _SIDE, 400 // len(views) - 20))
                    self._close_up.addWidget(
                        label(caption if entry.edited else entry.image, "note")
                    )

        if (current := self._current()) is not None:
            entry, images = current, self._dataset

            def read() -> QImage:
                return outlined(
                    decode(images.folder / entry.image, images.reading), None, "", 2 * _SIDE
                )

            in_background(self, "image", read, show, self._notice.fail)

    def _current(self) -> Entry | None:
        at = self._grid.currentIndex().row()
        return self.entries[at] if 0 <= at < len(self.entries) else None

    def _selected(self) -> list[str]:
        """Return the selected images, less any that have left the folder since the audit."""
        rows = (index.row() for index in self._grid.selectionModel().selectedIndexes())
        names = (self.entries[at].image for at in rows if at < len(self.entries))
        return [name for name in names if name in self._session.inputs.position]

    def _offer_actions(self) -> None:
        names, excluded = self._selected(), self._session.state.settings.excluded
        self._tag.setEnabled(bool(names and self._cause.currentText().strip()))
        self._untag.setVisible(any(name in self._review.tags for name in names))
        self._use.setEnabled(bool(self._review.tags))
        self._relabel.setEnabled(bool(names))
        self._exclude.setEnabled(bool(names))
        self._exclude.setText(
            "Include again" if names and set(names) <= set(excluded) else "Exclude"
        )
        self._group.setEnabled(len(self.entries) >= 6 and not self._job.busy)

    def _set_tag(self, text: str) -> None:
        self._review.tag(self._selected(), text)
        self._recorded()

    def _correct(self, name: str) -> None:
        for image in self._selected():
            self._session.inputs.correct_label(image, name)
        self._recorded()

    def _toggle_exclusion(self) -> None:
        names = self._selected()
        self._review.exclude(
            names, excluded=not set(names) <= set(self._session.state.settings.excluded)
        )
        self._recorded()

    def _recorded(self) -> None:
        settings, typed = self._session.state.settings, self._cause.currentText()
        self._cause.clear()
        self._cause.addItems(sorted(set(self._review.tags.values())))
        self._cause.setEditText(typed)
        counts = {
            "tagged": len(self._review.tags),
            "relabelled": len(settings.corrected_labels),
            "excluded": len(settings.excluded),
        }
        text = "Your files never change."
        if done := [f"{count:,} {what}" for what, count in counts.items() if count]:
            text = f"So far: {', '.join(done)}. {text}"
        if settings.corrected_labels or settings.excluded or settings.tagged_groups:
            text += " Run the audit again to see the effect. It gives the figures both ways."
        if self._session.state.closed:
            text += " If you relabel or exclude any, the vendor must score a new export."
        self._changes.setText(text)
        self._grid.viewport().update()
        self._offer_actions()

    def _offer_uses(self) -> None:
        self._uses.clear()
        for tag, count in Counter(self._review.tags.values()).most_common():
            name = literal(f"{named(tag)} ({counted(count, 'image')})")
            self._uses.addAction(f"Paint {name} as a cue", partial(self._as_cue, tag))
            action = self._uses.addAction(
                f"Report {name} as a subgroup", partial(self._as_subgroup, tag)
            )
            action.setCheckable(True)
            action.setChecked(tag in self._session.state.settings.tagged_groups)
            self._uses.addSeparator()

    def _as_cue(self, tag: str) -> None:
        self._session.remember(cue=self._review.as_cue(tag).id)
        names = list(self._review.tagged(tag))
        self.accept()
        self.to_paint.emit(names, names[0], f"that you tagged {named(tag)}. Paint it on each.")

    def _as_subgroup(self, tag: str) -> None:
        self._review.toggle_subgroup(tag)
        self._recorded()
        if tag in self._session.state.settings.tagged_groups:
            why = "A subgroup of mistakes alone is bound to look bad."
            self._notice.say("neutral", "Tag it under “All the images” too.", why)

    def _open(self) -> None:
        if entry := self._current():
            self.accept()
            self.to_paint.emit(
                [each.image for each in self.entries], entry.image, "from that list."
            )

    def _ask_for_groups(self) -> None:
        def run(job: Job, done: Callable[[Any], None]) -> None:
            self._job.run(job, done, self._notice.fail)

        if not self._session.finder.installed:
            offer_backbone(self, self._session, run, self._ask_for_groups)
            return
        position = self._session.inputs.position
        names = [entry.image for entry in self._listed()[0] if entry.image in position]
        sample = self._dataset.take([position[name] for name in names[:_MOST_GROUPED]])
        run(GroupAlike(sample, self._session.state.settings.cache), self._grouped)

    def _grouped(self, groups: Sequence[list[str]]) -> None:
        if not groups:
            self._notice.say("neutral", "No three of the mistakes look alike.")
            return
        self._groups.clear()
        self._groups.addItem("Every group", None)
        for number, names in enumerate(groups, 1):
            self._groups.addItem(f"Group {number} ({len(names)})", names)
        self._groups.setCurrentIndex(1)
        self._groups.show()
        self._group.hide()
        self._show_list()
