"""The model's half of Set up."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QFrame

from audit_engine.card import ModelCard
from audit_engine.demo import MODEL_NAMES
from audit_engine.models.formats import NEEDS_ARCHITECTURE
from audit_engine.names import quoted

from ..session import Session
from ..widgets.basic import STRETCH, button, column, label, row, tooltip
from ..widgets.card_form import CardForm
from ..widgets.dialogs import choose_file
from ..widgets.notice import Notice

_KINDS = "Models (*.pt *.pth *.ckpt *.safetensors *.bin *.tar *.ts *.torchscript)"


class ModelPanel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session = session
        self._name, self._facts = label(role="strong"), label(role="muted")
        self._failure, self._need = Notice(), Notice()
        self._demo_models = QComboBox()
        self._demo_models.setAccessibleName("Demo model")
        for path, name in MODEL_NAMES.items():
            self._demo_models.addItem(name, path)
        self._demo_models.activated.connect(self._choose_demo_model)
        self._edit = button("Edit description…", self.describe)
        choose = button("Choose model…", self._browse)
        layout = column(
            label("Model", "heading"),
            self._name,
            self._demo_models,
            self._facts,
            self._failure,
            self._need,
            STRETCH,
            row(choose, self._edit, STRETCH),
        )
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def refresh(self) -> None:
        state, inputs = self._session.state, self._session.inputs
        is_demo = state.model in MODEL_NAMES
        self._demo_models.setVisible(is_demo)
        self._demo_models.setCurrentIndex(self._demo_models.findData(state.model))
        self._name.setVisible(not is_demo)
        self._name.setText(Path(state.model).name if state.model else "Drop a model file here")
        self._name.setToolTip(tooltip(state.model) if state.model else "")
        empty = "" if state.model else "Weights of a torchvision or timm model, or TorchScript."
        self._facts.setText(_summary(state.card, name_it=not is_demo) if state.card else empty)
        self._facts.setVisible(bool(self._facts.text()))
        self._edit.setVisible(bool(state.card and inputs.model_format))
        self._failure.fail(inputs.model_failure)
        if inputs.needs_trust:
            self._need.say(
                "caution",
                "This file can run code on your computer.",
                "It is a program as well as a model. Allow it only if you trust its source.",
                ("I trust it", inputs.trust_model),
            )
        elif inputs.model_format and state.card is None:
            self._need.say(
                "caution",
                "A few facts about this model are needed.",
                "Its classes, and the size of image that it takes.",
                ("Describe it…", self.describe),
            )
        else:
            self._need.hide()

    def describe(self) -> None:
        inputs = self._session.inputs
        CardForm(
            self,
            self._session.state.card,
            list(inputs.dataset.class_counts()) if inputs.dataset else [],
            needs_architecture=inputs.model_format in NEEDS_ARCHITECTURE,
            then=inputs.describe_model,
        )

    def _browse(self) -> None:
        choose_file(self, "Choose the model", _KINDS, self._session.inputs.choose_model)

    def _choose_demo_model(self) -> None:
        path = self._session.project.locate(self._demo_models.currentData())
        self._session.inputs.choose_model(path)


def _summary(card: ModelCard, *, name_it: bool) -> str:
    height, width = card.input.size
    subject = f"A {card.architecture} that takes" if name_it and card.architecture else "It takes"
    kind = "colour" if card.input.channels == 3 else "grey"
    return f"{subject} {kind} images of {height} × {width} pixels.\nClasses: {quoted(card.classes)}"
