"""The ways to run a model that were tried, with their scores, for the user to confirm."""

from collections.abc import Callable

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QGridLayout, QRadioButton, QWidget

from audit_engine.base.names import quoted
from audit_engine.report.numbers import percent
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import Proposal, describe

from ..widgets.basic import STRETCH, button, column, label, literal, row
from ..widgets.picture import PictureView
from ..widgets.request_dialog import ASK_THE_AUTHOR

_SHOWN, _MOST_PICTURES, _PICTURE = 5, 4, 104


class ProposalView(QWidget):
    def __init__(
        self,
        proposal: Proposal,
        use: Callable[[ModelCard], None],
        edit: Callable[[ModelCard], None],
        ask: Callable[[], None],
    ) -> None:
        super().__init__()
        self._card, self._classes = proposal.card, label(role="muted")
        grid, pictures = QGridLayout(), row()
        grid.setHorizontalSpacing(22)
        for place, heading in enumerate(("Way to run it", "Balanced accuracy", "AUC")):
            grid.addWidget(label(heading, "column", wrap=False), 0, place)
        for line, scored in enumerate(proposal.ranked[:_SHOWN], 1):
            words = describe(scored.card)
            words = words if scored.card.architecture else words[0].upper() + words[1:]
            choice = QRadioButton(literal(f"{line}.  {words}"), self)
            choice.setChecked(line == 1)
            choice.clicked.connect(lambda _on=False, card=scored.card: self._pick(card))
            grid.addWidget(choice, line, 0)
            grid.addWidget(label(percent(scored.balanced_accuracy), wrap=False), line, 1)
            grid.addWidget(label(f"{scored.auc:.3f}", wrap=False), line, 2)
            if scored.close:
                grid.addWidget(label("too close to call", "note", wrap=False), line, 3)
            if (scored.close or line == 1) and line <= _MOST_PICTURES:
                view = PictureView(QImage.fromData(scored.picture), _PICTURE, _PICTURE)
                view.setFixedSize(view.sizeHint())
                pictures.addLayout(
                    column(view, label(f"As seen with {line}", "note", wrap=False), spacing=2)
                )
        grid.setColumnStretch(4, 1)
        pictures.addStretch(1)
        buttons = row(
            button("Use this", lambda: use(self._card), "primary"),
            button("Describe it myself…", lambda: edit(self._card)),
            button(ASK_THE_AUTHOR, ask),
            STRETCH,
        )
        self.setLayout(column(grid, buttons, self._classes, pictures))
        self._pick(self._card)

    def _pick(self, card: ModelCard) -> None:
        self._card = card
        self._classes.setText(f"Its outputs are taken to be, in order: {quoted(card.classes)}.")
