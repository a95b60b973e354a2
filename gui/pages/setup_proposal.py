"""The ways to run a model that were tried, with their scores, for the user to confirm."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QGridLayout, QLayout, QRadioButton, QWidget

from audit_engine.base.names import quoted
from audit_engine.report.numbers import joined, percent
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import CardScore, Proposal, phrases_for

from ..widgets.basic import STRETCH, button, column, label, literal, row
from ..widgets.picture import PictureView
from ..widgets.request_dialog import ASK_THE_AUTHOR

_SHOWN, _MOST_PICTURES, _PICTURE = 5, 3, 104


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
        shown = proposal.ranked[:_SHOWN]
        phrases = [phrases_for(scored.card) for scored in shown]
        common = [p for p in phrases[0] if shown[1:] and all(p in other for other in phrases)]
        self._common = f"All of these have: {', '.join(common)}. " if common else ""
        grid = QGridLayout()
        grid.setHorizontalSpacing(18)
        for place, heading in enumerate(("Way to run it", "Balanced accuracy", "AUC")):
            grid.addWidget(label(heading, "column", wrap=False), 0, place)
        for line, (scored, own) in enumerate(zip(shown, phrases, strict=True), 1):
            words = ", ".join(phrase for phrase in own if phrase not in common) or "nothing more"
            words = words if scored.card.architecture else words[0].upper() + words[1:]
            choice = QRadioButton(literal(f"{line}.  {words}"), self)
            choice.setChecked(line == 1)
            choice.clicked.connect(lambda _on=False, card=scored.card: self._pick(card))
            grid.addWidget(choice, line, 0)
            grid.addWidget(label(percent(scored.balanced_accuracy), wrap=False), line, 1)
            grid.addWidget(label(f"{scored.auc:.3f}", wrap=False), line, 2)
            grid.addWidget(label(proposal.remark_on(scored), "note", wrap=False), line, 3)
        buttons = row(
            button("Use this", lambda: use(self._card), "primary"),
            button("Describe it myself…", lambda: edit(self._card)),
            button(ASK_THE_AUTHOR, ask),
            STRETCH,
        )
        self.setLayout(column(row(grid, STRETCH, _pictures(shown)), self._classes, buttons))
        self._pick(self._card)

    def _pick(self, card: ModelCard) -> None:
        self._card = card
        order = f"Its outputs are taken to be, in order: {quoted(card.classes)}."
        if len(card.classes) == 2:
            order += " If it has only one, that is the chance of the second."
        self._classes.setText(self._common + order)


def _pictures(shown: Sequence[CardScore]) -> QLayout:
    """Show each different picture that the ways give the model."""
    lines, pictures = defaultdict(list), row()
    for line, scored in enumerate(shown, 1):
        lines[scored.picture].append(str(line))
    for picture, numbers in list(lines.items())[:_MOST_PICTURES]:
        view = PictureView(QImage.fromData(picture), _PICTURE, _PICTURE)
        view.setFixedSize(view.sizeHint())
        caption = label(f"As seen with {joined(numbers)}", "note")
        caption.setFixedWidth(_PICTURE)
        pictures.addLayout(column(view, caption, STRETCH, spacing=2))
    return pictures
