"""What the user asks of the model, best recorded before the first result."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QDoubleSpinBox, QFrame, QGridLayout, QLineEdit

from ..state.session import Session
from ..widgets.basic import column, label


class CriteriaPanel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session, self._timing = session, label(role="muted")
        self._use = QLineEdit(placeholderText="Such as: triage of pigmented lesions in adults")
        self._use.textEdited.connect(lambda text: session.configure_report(intended_use=text))
        self._sensitivity, self._specificity = map(
            self._rate, ("min_sensitivity", "min_specificity")
        )
        self._tolerance = QDoubleSpinBox(minimum=0.1, maximum=50, decimals=1, suffix=" points")
        self._tolerance.valueChanged.connect(lambda value: session.configure(tolerance=value))
        self._spins = (self._sensitivity, self._specificity, self._tolerance)
        fields = (
            ("Intended use", self._use, "What the model is for, and for whom"),
            ("Lowest sensitivity", self._sensitivity, "Share of the ill found"),
            ("Lowest specificity", self._specificity, "Share of the well cleared"),
            ("Tolerance", self._tolerance, "A cue's effect, out of 100"),
        )
        grid = QGridLayout()
        grid.setHorizontalSpacing(16)
        grid.setVerticalSpacing(3)
        for at, (name, field, note) in enumerate(fields):
            field.setAccessibleName(name)
            parts = (label(name, "strong", wrap=False), field, label(note, "note", wrap=False))
            for line, part in enumerate(parts):
                grid.addWidget(part, line, at)
        grid.setColumnStretch(0, 1)
        for spin in self._spins:
            spin.setKeyboardTracking(False)
        layout = column(label("Your criteria, if you have any", "heading"), self._timing, grid)
        layout.setContentsMargins(18, 14, 18, 14)
        self.setLayout(layout)

    def _rate(self, setting: str) -> QDoubleSpinBox:
        spin = QDoubleSpinBox(maximum=99.9, decimals=1, suffix="%")
        spin.setSpecialValueText("Not set")
        spin.valueChanged.connect(
            lambda value: self._session.configure(**{setting: round(value / 100, 3) or None})
        )
        return spin

    def refresh(self) -> None:
        state = self._session.state
        settings = state.settings
        if " ".join(settings.report.intended_use.split()) != " ".join(self._use.text().split()):
            self._use.setText(" ".join(settings.report.intended_use.split()))
        rates = (100 * (rate or 0) for rate in (settings.min_sensitivity, settings.min_specificity))
        for spin, value in zip(self._spins, (*rates, settings.tolerance), strict=True):
            if abs(spin.value() - value) > 1e-6:
                with QSignalBlocker(spin):
                    spin.setValue(value)
        self._timing.setText(
            "You have seen a result. The brief will say that any change here was made afterwards."
            if state.first_criteria or self._session.runs.latest.folder
            else "Set them now, and the brief will say that they came before the first result."
        )

    def commit(self) -> None:
        """Take in whatever is still being typed."""
        for spin in self._spins:
            spin.interpretText()
