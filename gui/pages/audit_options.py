"""The audit's options. Each is saved with the project as soon as it changes."""

from PySide6.QtWidgets import QCheckBox, QFormLayout, QFrame, QSpinBox

from audit_engine.inference.cache import cache_size, clear_cache
from audit_engine.schema.settings import FILL_NAMES, MAP_NAMES
from audit_engine.stats.limits import SMALL_SET
from audit_engine.worker.messages import Failure

from ..state.background import in_background
from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, label, row


class Options(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session = session
        self._fills = {fill: QCheckBox(fill.capitalize()) for fill in FILL_NAMES}
        self._maps = {method: QCheckBox(name) for method, name in MAP_NAMES.items()}
        self._map_note = label(role="note")
        self._seed = QSpinBox(maximum=2**31 - 1)

        self._form = form = QFormLayout(self)
        form.setContentsMargins(18, 16, 18, 16)
        form.setHorizontalSpacing(20)
        form.setVerticalSpacing(10)
        note = label(
            "Plainer ways to remove a cue, shown beside the main one. They set no verdict.", "note"
        )
        form.addRow(
            "Cross-check fills",
            column(row(*self._fills.values(), STRETCH, spacing=16), note, spacing=2),
        )
        maps = row(*self._maps.values(), STRETCH, spacing=16)
        self._maps_row = column(maps, self._map_note, spacing=2)
        form.addRow("Attribution maps", self._maps_row)
        note = label("The same seed gives the same figures.", "note", wrap=False)
        form.addRow("Random seed", row(self._seed, note, STRETCH, spacing=12))

        self._exact = QCheckBox("Always calculate in full precision. This can be slower.")
        self._exact.clicked.connect(
            lambda exact: self._session.configure(precision="float32" if exact else "auto")
        )
        form.addRow("Precision", self._exact)
        self._all = QCheckBox("Edit every image, even once a cue's answer is known")
        self._all.clicked.connect(lambda every: self._session.configure(all_images=every))
        form.addRow("Large sets", self._all)
        self._cache_note = label(role="note", wrap=False)
        clear = button("Clear", self._clear_cache)
        form.addRow("Saved predictions", row(clear, self._cache_note, STRETCH, spacing=12))

        for box in (*self._fills.values(), *self._maps.values()):
            box.clicked.connect(self._ticked)
        self._seed.setAccessibleName("Random seed")
        self._seed.setKeyboardTracking(False)
        self._seed.setMinimumWidth(130)
        self._seed.valueChanged.connect(lambda value: self._session.configure(seed=value))

    def refresh(self) -> None:
        state, first_look = self._session.state, self._session.inputs.first_look
        settings = state.settings
        unsupported = first_look.unsupported_maps if first_look else {}
        for fill, box in self._fills.items():
            box.setChecked(fill in settings.cross_checks)
        for method, box in self._maps.items():
            box.setEnabled(method not in unsupported)
            box.setChecked(method in settings.attribution and method not in unsupported)
        reasons = [f"No {MAP_NAMES[method]}: {why}" for method, why in unsupported.items()]
        self._map_note.setText(" ".join(["They suggest where the model looks.", *reasons]))

        self._form.setRowVisible(self._maps_row, not state.closed)
        self._seed.setValue(settings.seed)
        self._exact.setChecked(settings.precision == "float32")
        self._form.setRowVisible(self._exact, not state.closed)
        self._all.setChecked(settings.all_images)
        is_large = len(self._session.inputs.position) > SMALL_SET
        self._form.setRowVisible(self._all, is_large and not state.closed)
        self._show_cache()

    def commit(self) -> None:
        """Take in whatever is still being typed."""
        self._seed.interpretText()

    def _show_cache(self, _cleared: None = None) -> None:
        size = f"{cache_size() / 1e6:,.0f} MB"
        self._cache_note.setText(f"{size} on this computer. They make the next audit faster.")

    def _clear_cache(self) -> None:
        def refused(failure: Failure) -> None:
            self._cache_note.setText(f"{failure.cause} {failure.remedy}")

        in_background(self, "files", clear_cache, self._show_cache, refused)

    def _ticked(self) -> None:
        self._session.configure(
            cross_checks=tuple(fill for fill, box in self._fills.items() if box.isChecked()),
            # A method that this model lacks stays wanted, for the next model.
            attribution=tuple(
                m for m, box in self._maps.items() if box.isChecked() or not box.isEnabled()
            ),
        )
