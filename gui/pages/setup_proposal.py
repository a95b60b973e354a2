"""The ways to run a model that were tried, with their scores, for the user to confirm."""

from collections.abc import Callable

from PySide6.QtWidgets import QGridLayout, QRadioButton, QWidget

from audit_engine.base.names import quoted
from audit_engine.report.numbers import percent
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import Proposal, describe

from ..widgets.basic import STRETCH, button, column, label, literal, row

_SHOWN = 5


class ProposalView(QWidget):
    def __init__(
        self,
        proposal: Proposal,
        use: Callable[[ModelCard], None],
        edit: Callable[[ModelCard], None],
    ) -> None:
        super().__init__()
        self._card, self._classes = proposal.card, label(role="muted")
        grid = QGridLayout()
        grid.setHorizontalSpacing(28)
        for place, heading in enumerate(("Way to run it", "Balanced accuracy", "AUC")):
            grid.addWidget(label(heading, "column", wrap=False), 0, place)
        for line, scored in enumerate(proposal.ranked[:_SHOWN], 1):
            words = describe(scored.card)
            choice = QRadioButton(
                literal(words if scored.card.architecture else words[0].upper() + words[1:]), self
            )
            choice.setChecked(line == 1)
            choice.clicked.connect(lambda _on=False, card=scored.card: self._pick(card))
            grid.addWidget(choice, line, 0)
            grid.addWidget(label(percent(scored.balanced_accuracy), wrap=False), line, 1)
            grid.addWidget(label(f"{scored.auc:.3f}", wrap=False), line, 2)
        grid.setColumnStretch(3, 1)
        buttons = row(
            button("Use this", lambda: use(self._card), "primary"),
            button("Describe it myself…", lambda: edit(self._card)),
            STRETCH,
        )
        self.setLayout(column(grid, self._classes, buttons))
        self._pick(self._card)

    def _pick(self, card: ModelCard) -> None:
        self._card = card
        self._classes.setText(f"Its outputs are taken to be, in order: {quoted(card.classes)}.")
