"""The list of models to compare: the project's own, and its rivals."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSizePolicy

from audit_engine.base.errors import InputError
from audit_engine.demo import MODEL_NAMES
from audit_engine.models.formats import BARE_WEIGHTS, RUNS_CODE, detect_format, whole_model
from audit_engine.models.hub import model_names
from audit_engine.schema.card import ModelCard, find_card, for_another_model, read_card
from audit_engine.schema.project import RivalEntry
from audit_engine.worker.messages import Failure

from ..state.session import Session
from ..widgets.basic import button, clear, column, label, row, tooltip
from ..widgets.card_form import CardForm
from ..widgets.dialogs import choose_file
from .setup_model import MODEL_KINDS


class ModelList(QFrame):
    def __init__(self, session: Session, refuse: Callable[[Failure], None]) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._session, self._refuse = session, refuse
        self.asked: set[str] = set()
        """Models that proved, on loading, to need trust."""
        self._rows = column(spacing=2)
        add = button(
            "Add a model…", lambda: choose_file(self, "Add a model", MODEL_KINDS, self._add)
        )
        intro = label("Each model is audited on this project's images and cues.", "muted")
        words = column(intro, self._rows, spacing=4)
        layout = row(words, add, spacing=24)
        layout.setStretch(0, 1)
        layout.setAlignment(add, Qt.AlignmentFlag.AlignTop)
        layout.setContentsMargins(16, 10, 16, 10)
        self.setLayout(layout)

    def entries(self) -> dict[str, RivalEntry]:
        """Return the models by the name that the comparison gives each."""
        state = self._session.state
        own = [RivalEntry(model=state.model, card=state.card)] if state.model and state.card else []
        entries = [] if state.closed else own + [r for r in state.rivals if r.model != state.model]
        names = model_names([self._session.project.locate(entry.model) for entry in entries])
        return {
            MODEL_NAMES.get(entry.model, "").partition(",")[0] or name: entry
            for name, entry in zip(names, entries, strict=True)
        }

    def untrusted(self) -> list[RivalEntry]:
        trusted, locate = self._session.inputs.trusted_paths, self._session.project.locate
        return [
            entry
            for name, entry in self.entries().items()
            if locate(entry.model) not in trusted
            and (name in self.asked or _runs_code(locate(entry.model)))
        ]

    def refresh(self) -> None:
        clear(self._rows)
        untrusted = self.untrusted()
        for name, entry in self.entries().items():
            title = label(name, "strong", wrap=False)
            title.setToolTip(tooltip(entry.model))
            line = row(title, spacing=14)
            if entry.model == self._session.state.model:
                line.addWidget(label("from Set up", "muted", wrap=False))
            else:
                path = self._session.project.locate(entry.model)
                line.addWidget(
                    button("Description…", partial(self._describe, path, entry.card), "link")
                )
                line.addWidget(button("Remove", partial(self._store, path, None), "link"))
                if entry in untrusted:
                    line.addWidget(label("It can run code on your computer.", wrap=False))
                    line.addWidget(button("I trust it", partial(self._trust, path), "link"))
            line.addStretch(1)
            self._rows.addLayout(line)

    def _add(self, path: Path) -> None:
        """Add a model.

        Without a card of its own, the user confirms that the first model's suits it.
        """
        try:
            detect_format(path := whole_model(path))
            if beside := find_card(path):
                self._store(path, read_card(beside))
                return
        except InputError as error:
            self._refuse(Failure.of(error))
            return
        own = self._session.state.card
        self._describe(path, own and for_another_model(own))

    def _describe(self, path: Path, card: ModelCard | None) -> None:
        CardForm(
            self,
            card,
            self._session.inputs.images,
            needs_architecture=path.exists() and detect_format(path) in BARE_WEIGHTS,
            then=partial(self._store, path),
        )

    def _store(self, path: Path, card: ModelCard | None) -> None:
        """Save a model's entry. With no card, it is taken off the list."""
        stored = self._session.project.stored(path)
        rivals = {entry.model: entry for entry in self._session.state.rivals}
        if card:
            rivals[stored] = RivalEntry(model=stored, card=card)
        else:
            del rivals[stored]
        self._session.update(rivals=tuple(rivals.values()))

    def _trust(self, path: Path) -> None:
        self._session.inputs.trusted_paths.add(path)
        self._session.changed.emit()


def _runs_code(path: Path) -> bool:
    try:
        return detect_format(path) in RUNS_CODE
    except InputError:  # The comparison says what is wrong with it.
        return False
