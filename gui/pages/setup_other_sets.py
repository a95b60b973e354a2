"""The optional part of Set up: images from elsewhere, and the model's training images."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from audit_engine.data.image_set import ImageSet
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.sources import ImageSource

from ..state.other_sets import OtherSets
from ..state.session import Session
from ..widgets.basic import STRETCH, button, clear, column, label, row, scroll_to, tooltip
from ..widgets.dialogs import choose_file, choose_folder
from ..widgets.notice import Notice
from .setup_images import TABLE_KINDS, class_summary, list_skipped


class OtherSetsPanel(QFrame):
    def __init__(self, session: Session, match_classes: Callable[[], None]) -> None:
        super().__init__()
        self._match_classes = match_classes
        self.setProperty("role", "card")
        self._sets = sets = session.inputs.other_sets
        self._rows, self._shown = column(spacing=10), list[object]()
        self._training = button(
            "Add the training images…",
            lambda: choose_folder(self, "Choose the training images", sets.choose_training),
        )
        external = button(
            "Add images from elsewhere…",
            lambda: choose_folder(self, "Choose images from elsewhere", sets.add_external),
        )
        why = (
            "Images from another hospital or device show whether the model's skill travels. Its "
            "training images are checked for duplicates and shared patients."
        )
        layout = column(
            label("Other images (optional)", "heading"),
            label(why, "muted"),
            self._rows,
            row(external, self._training, STRETCH),
        )
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def refresh(self) -> None:
        sets = self._sets
        now: list[object] = [
            (e, id(sets.found.get(e)), sets.fault(e), sets.offered_tables.get(e))
            for e in sets.entries
        ]
        self._training.setVisible(all(entry.name != TRAINING_SET for entry in sets.entries))
        if now != self._shown:
            is_news, self._shown = bool(self._shown) or self.isVisible(), now
            clear(self._rows)
            for entry in sets.entries:
                self._rows.addLayout(set_row(self, sets, entry, self._match_classes))
            if is_news and sets.entries:
                QTimer.singleShot(50, self, partial(scroll_to, self))  # Once it is laid out.


def set_row(
    parent: QWidget,
    sets: OtherSets,
    entry: ImageSource,
    match_classes: Callable[[], None] | None = None,
) -> QLayout:
    found, fault = sets.found.get(entry), Notice()
    name = label("Training images" if entry.name == TRAINING_SET else entry.name, "strong")
    name.setToolTip(tooltip(entry.data))
    waiting = "Reading the folder…" if entry in sets.found else "Choose the images first."
    facts = class_summary(found) if isinstance(found, ImageSet) else waiting * (found is None)
    take_table = partial(sets.choose_labels, entry)
    actions = [
        button(
            "Its label table…",
            lambda: choose_file(parent, "Choose the label table", TABLE_KINDS, take_table),
            "link",
        ),
        button("Remove", partial(sets.remove, entry), "link"),
    ]
    if isinstance(found, ImageSet) and found.skipped:
        show = partial(list_skipped, parent, found.skipped)
        actions.insert(0, button(f"{len(found.skipped):,} left out…", show, "link"))
    line = row(column(name, label(facts, "muted"), spacing=0), *actions, spacing=16)
    line.setStretch(0, 1)
    whole = column(line, fault, spacing=4)
    fault.setParent(parent)
    failure, table = sets.fault(entry), sets.offered_tables.get(entry)
    if table:
        use = ("Use it", partial(take_table, table))
        fault.say(
            "caution",
            f"{table.name} describes these images.",
            failure.cause if failure else "",
            use,
        )
    elif failure and failure.kind == "classes" and match_classes:
        fault.say("alarm", failure.cause, "", ("Match the classes…", match_classes))
    else:
        fault.fail(failure)
    return whole
