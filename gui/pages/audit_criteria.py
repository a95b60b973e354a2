"""What the user asks of the model, and how their clinic would use it."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QFrame, QGridLayout, QLineEdit, QWidget

from audit_engine.data.task import disease_number

from ..state.session import Session
from ..widgets.basic import column, holder, label


class CriteriaPanel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session, self._timing = session, label(role="muted")
        self._use = QLineEdit(placeholderText="Such as: triage of adults, before a clinician reads")
        self._use.textEdited.connect(lambda text: session.configure_report(intended_use=text))
        self._sensitivity, self._specificity = map(
            self._rate, ("min_sensitivity", "min_specificity")
        )
        self._tolerance = QDoubleSpinBox(minimum=0.1, maximum=50, decimals=1, suffix=" points")
        self._tolerance.valueChanged.connect(lambda value: session.configure(tolerance=value))
        self._disease = QComboBox()
        self._disease.activated.connect(
            lambda: session.configure(disease=self._disease.currentText())
        )
        self._threshold = QDoubleSpinBox(minimum=0.001, maximum=0.999, decimals=3, singleStep=0.05)
        self._threshold.valueChanged.connect(lambda value: session.configure(threshold=value))
        self._prevalence = QDoubleSpinBox(maximum=99, suffix="%")
        self._prevalence.setSpecialValueText("Not given")
        self._prevalence.valueChanged.connect(
            lambda value: session.configure(prevalence=value / 100 or None)
        )
        self._spins = (
            *(self._sensitivity, self._specificity, self._tolerance),
            *(self._threshold, self._prevalence),
        )
        for spin in self._spins:
            spin.setKeyboardTracking(False)
        criteria = _fields(
            ("Intended use", self._use, "What the model is for, and for whom"),
            ("Lowest sensitivity", self._sensitivity, "Share of the ill found"),
            ("Lowest specificity", self._specificity, "Share of the well cleared"),
            ("Tolerance", self._tolerance, "The most that a cue may sway it, in 100"),
        )
        criteria.setColumnStretch(0, 1)
        clinic = _fields(
            ("Disease", self._disease, "The class that must not be missed"),
            ("Threshold", self._threshold, "From this score up, the model calls the disease"),
            ("Prevalence", self._prevalence, "Share of your patients who have it"),
        )
        clinic.setColumnStretch(3, 1)
        self._clinic = holder(clinic)
        heading = label("Your criteria, if you have any", "heading")
        layout = column(heading, self._timing, criteria, self._clinic)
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
        values = (*rates, settings.tolerance, settings.threshold, 100 * (settings.prevalence or 0))
        for spin, value in zip(self._spins, values, strict=True):
            if abs(spin.value() - value) > 1e-6:
                with QSignalBlocker(spin):
                    spin.setValue(value)
        task = self._session.inputs.task
        classes = task.classes if task else ()
        self._clinic.setVisible(len(classes) == 2)
        if len(classes) == 2:
            if list(classes) != [self._disease.itemText(at) for at in (0, 1)]:
                self._disease.clear()
                self._disease.addItems(classes)
            self._disease.setCurrentIndex(disease_number(classes, settings.disease) or 0)
        self._timing.setText(
            "You have seen a result. The report will say that any new criterion came after it."
            if state.first_criteria or self._session.runs.latest.folder
            else "Set them now, and the report will say that they came before the first result."
        )

    def commit(self) -> None:
        """Take in whatever is still being typed."""
        for spin in self._spins:
            spin.interpretText()


def _fields(*fields: tuple[str, QWidget, str]) -> QGridLayout:
    """Set fields side by side, each with its name above and a note below."""
    grid = QGridLayout()
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setHorizontalSpacing(16)
    grid.setVerticalSpacing(3)
    for at, (name, field, note) in enumerate(fields):
        field.setAccessibleName(name)
        parts = (label(name, "strong", wrap=False), field, label(note, "note", wrap=False))
        for line, part in enumerate(parts):
            grid.addWidget(part, line, at)
    return grid
