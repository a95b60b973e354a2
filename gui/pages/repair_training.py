"""The training images that a repair works from, and where their masks come from."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFrame, QLayout

from audit_engine.data.image_set import ImageSet
from audit_engine.data.mask_files import load_cue
from audit_engine.data.sets import training_part
from audit_engine.report.numbers import named
from audit_engine.schema.project import CueEntry
from audit_engine.schema.sources import MaskSource
from audit_engine.worker.messages import Failure

from ..state.background import in_background
from ..state.session import Session
from ..widgets.basic import STRETCH, button, clear, column, label, row, tooltip
from ..widgets.dialogs import choose_folder
from ..widgets.label_dialog import ask_label
from .setup_other_sets import set_row


class TrainingPanel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session, self._rows = session, column(spacing=6)
        self._rows.setContentsMargins(16, 12, 16, 12)
        self.setLayout(self._rows)

    @property
    def ready(self) -> bool:
        state, inputs = self._session.state, self._session.inputs
        if state.training:
            return isinstance(inputs.other_sets.found.get(state.training), ImageSet)
        return bool(inputs.images and inputs.images.has_training_part)

    def refresh(self) -> None:
        clear(self._rows)
        state, sets = self._session.state, self._session.inputs.other_sets
        if state.training:
            self._rows.addLayout(set_row(self, sets, state.training))
        else:
            choose = button(
                "Choose the training images…",
                lambda: choose_folder(self, "Choose the training images", sets.choose_training),
                "link" if self.ready else "primary",
            )
            words = (
                "Those of your image folder that are filed as training data."
                if self.ready
                else "Both steps need the images that the model learned from, or others like them. "
                "The audited images are kept apart, to test the result."
            )
            line = row(
                column(label("Training images", "strong"), label(words, "muted"), spacing=0),
                choose,
                spacing=24,
            )
            line.setStretch(0, 1)
            self._rows.addLayout(line)
        for cue in (cue for cue in state.cues if cue.kind == "per_image" and self.ready):
            self._rows.addLayout(self._masks_row(cue))

    def _masks_row(self, cue: CueEntry) -> QLayout:
        stored, take = self._session.state.training_masks.get(cue.id), partial(self._store, cue)
        if stored:
            text = f"Masks for {named(cue.name)} are in the folder {named(Path(stored).name)}."
            action = button("Do not use them", partial(take, None), "link")
        else:
            text = f"CueCheck will look for {named(cue.name)} in them, from what you have painted."
            title = "Choose the training images' masks"
            check = partial(self._check, cue)
            action = button(
                "I have their masks…", lambda: choose_folder(self, title, check), "link"
            )
        words = label(text, "muted")
        words.setToolTip(tooltip(stored) if stored else "")
        line = row(words, STRETCH, action)
        line.setStretch(0, 100)
        return line

    def _check(self, cue: CueEntry, folder: Path) -> None:
        """Keep the folder, and ask now if its masks mark several things."""

        def read(audited: ImageSet) -> None:
            images = (
                found if isinstance(found, ImageSet) else training_part(audited, inputs.rules, ())
            )
            if images:
                load_cue(MaskSource.at(cue.name, folder), images)

        def take(chosen: str) -> None:
            self._store(cue, folder.with_name(f"{folder.name}#{chosen}"))

        def failed(failure: Failure) -> None:
            if failure.choices:  # The repair itself reports any other fault.
                ask_label(self, cue.name, failure, take)

        self._store(cue, folder)
        inputs, training = self._session.inputs, self._session.state.training
        found = training and inputs.other_sets.found.get(training)
        if inputs.images:
            in_background(self, "files", partial(read, inputs.images), lambda _: None, failed)

    def _store(self, cue: CueEntry, folder: Path | None) -> None:
        masks = {k: v for k, v in self._session.state.training_masks.items() if k != cue.id}
        if folder:
            masks[cue.id] = self._session.project.stored(folder)
        self._session.update(training_masks=masks)
