"""What the auditor types into the report."""

from collections.abc import Callable

from PySide6.QtWidgets import QComboBox, QLineEdit, QPlainTextEdit, QWidget

from audit_engine.schema.settings import ReportOptions, Settings

from ..widgets.basic import STRETCH, column, label

_TRAINING = {"unknown": "Unknown", "no": "No, none of them", "partly": "Some", "yes": "Yes"}
_LINE = 200


class StatementForm:
    """Two groups of fields, for two tabs. `edited` is called at every keystroke."""

    def __init__(self, settings: Settings, edited: Callable[[], None]) -> None:
        options = settings.report

        def line(text: str, hint: str = "") -> QLineEdit:
            field = QLineEdit(text, placeholderText=hint, maxLength=max(_LINE, len(text)))
            field.setCursorPosition(0)
            field.textEdited.connect(lambda: edited())
            return field

        def box(text: str, hint: str = "") -> QPlainTextEdit:
            field = QPlainTextEdit(placeholderText=hint, tabChangesFocus=True)
            field.setPlainText(text)
            field.setFixedHeight(72)
            field.textChanged.connect(edited)
            return field

        self._title = line(settings.title)
        self._model = line(options.model_name, "Blank means its file's name")
        self._data = line(options.data_name, "Such as: our clinic, 2025")
        self._use = box(options.intended_use, "Such as: triage of adults, before a clinician reads")
        self._training = QComboBox()
        for value, words in _TRAINING.items():
            self._training.addItem(words, value)
        self._training.setCurrentIndex(self._training.findData(options.used_in_training))
        self._training.activated.connect(lambda: edited())
        self._labels = line(options.labels_confirmed_by, "Such as biopsy, or two readers")
        self._auditor = line(options.auditor, "Name and role")
        self._notes = box(options.notes, "Leave out anything that identifies a patient.")
        self._reviewer = line(options.reviewer, "Name and role")
        self._decision = box(options.decision)
        self.about = _stacked(
            ("Model and version", self._model),
            ("Where are the images from?", self._data),
            ("What is the model meant for?", self._use),
            ("Were these images used to train it?", self._training),
            ("How were their labels confirmed?", self._labels),
            ("Report title", self._title),
        )
        self.sign_off = _stacked(
            ("Audited by", self._auditor),
            ("Your notes", self._notes),
            ("Reviewed by", self._reviewer),
            ("Decision", self._decision),
        )

    def title(self) -> str:
        return self._title.text().strip() or Settings().title

    def applied_to(self, options: ReportOptions) -> ReportOptions:
        return options.changed(
            model_name=self._model.text().strip(),
            data_name=self._data.text().strip(),
            intended_use=self._use.toPlainText(),
            used_in_training=self._training.currentData(),
            labels_confirmed_by=self._labels.text(),
            auditor=self._auditor.text(),
            notes=self._notes.toPlainText(),
            reviewer=self._reviewer.text(),
            decision=self._decision.toPlainText(),
        )


def _stacked(*fields: tuple[str, QWidget]) -> QWidget:
    page = QWidget()
    for name, field in fields:
        field.setAccessibleName(name)
    parts = (column(label(name, "strong"), field, spacing=3) for name, field in fields)
    page.setLayout(column(*parts, STRETCH, spacing=12))
    return page
