"""The three ways of marking, and the helpers that save marking."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QButtonGroup, QToolButton, QWidget

from audit_engine.schema.project import CueEntry

from ..state.review_queue import Mode, ReviewQueue
from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, label, row

_MODES: dict[Mode, tuple[str, str]] = {
    "explore": ("Explore", "Paint any image, and see at once what the model makes of it."),
    "review": (
        "Guided review",
        "Images in a fair order, with the model hidden. This confirms a verdict.",
    ),
    "proposals": ("Check proposals", "Accept, correct or reject what CueCheck has found."),
}
_HINT = "Wheel zooms · Space and drag pans · A and D change image · [ and ] size the brush"


class ModeBar(QWidget):
    def __init__(
        self,
        switch: Callable[[Mode], None],
        browse: Callable[[], None],
        find_suspects: Callable[[], None],
        find_more: Callable[[], None],
    ) -> None:
        super().__init__()
        group, self._modes = QButtonGroup(self), {mode: QToolButton() for mode in _MODES}
        for mode, choice in self._modes.items():
            choice.setText(_MODES[mode][0])
            choice.setToolTip(_MODES[mode][1])
            choice.setCheckable(True)
            choice.clicked.connect(partial(lambda mode, _on=False: switch(mode), mode))
            group.addButton(choice)
        self._browse = button("Browse…", browse)
        self._suspects = button("Where should I look?", find_suspects)
        self._suspects.setToolTip("Let CueCheck suggest what the model may be using")
        self._more = button("Find more like this", find_more)
        self._more.setToolTip("Propose masks on the other images, once a few are painted")
        self._progress = label(role="note")
        top = row(
            *self._modes.values(), STRETCH, self._browse, self._suspects, self._more, spacing=4
        )
        self.setLayout(column(top, self._progress, spacing=3))

    def refresh(self, session: Session, queue: ReviewQueue, cue: CueEntry | None) -> None:
        inputs, free = session.inputs, not session.runs.running
        counts = session.marks.counts(cue, inputs.position) if cue and cue.kind != "fixed" else {}
        self._modes[queue.mode].setChecked(True)
        self._modes["review"].setEnabled(bool(cue and cue.kind == "per_image" and inputs.images))
        self._modes["proposals"].setVisible(
            bool(counts.get("proposed")) or queue.mode == "proposals"
        )
        self._browse.setEnabled(inputs.images is not None and queue.mode != "review")
        self._suspects.setEnabled(free and inputs.model is not None and queue.mode != "review")
        self._more.setEnabled(free and bool(counts.get("marked")))
        self._progress.setText((queue.progress(cue) if cue else "") or _HINT)
