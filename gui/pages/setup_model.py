"""The model's half of Set up."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QFrame, QLineEdit

from audit_engine.base.names import quoted
from audit_engine.demo import MODEL_NAMES
from audit_engine.models.formats import BARE_WEIGHTS, SUFFIXES
from audit_engine.models.hub import display_name, hub_name
from audit_engine.report.author_request import request_for_file, request_for_set_up
from audit_engine.schema.card import ModelCard

from ..state.session import Session
from ..widgets.basic import STRETCH, button, column, label, row, tooltip
from ..widgets.card_form import CardForm
from ..widgets.dialogs import Dialog, choose_file, choose_folder
from ..widgets.notice import Notice
from ..widgets.request_dialog import ASK_THE_AUTHOR, RequestDialog

MODEL_KINDS = f"Models ({' '.join(f'*{suffix}' for suffix in SUFFIXES)})"
_ANY_MODEL = (
    "The file that its maker gave you, such as .pt, .onnx or .h5. If you have several, start with "
    "one, and add the rest under Compare models."
)
_CLOSED = (
    "CueCheck will export edited images for you to run through the vendor's system, and audit the "
    "scores that come back."
)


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
        self._ask = button(ASK_THE_AUTHOR, self.ask_author)
        self._closed = button("I have no model file", session.inputs.choose_closed_model, "link")
        choose = button("Choose model…", self._browse)
        layout = column(
            label("Model", "heading"),
            self._name,
            self._demo_models,
            self._facts,
            self._failure,
            self._need,
            STRETCH,
            row(choose, self._edit, self._ask, STRETCH),
            row(
                button("A model folder…", self._browse_folder, "link"),
                button("Download by name…", self._ask_name, "link"),
                self._closed,
                STRETCH,
                spacing=16,
            ),
        )
        layout.setContentsMargins(16, 14, 16, 14)
        self.setLayout(layout)

    def refresh(self) -> None:
        state, inputs = self._session.state, self._session.inputs
        model, card = (None, None) if state.closed else (state.model, state.card)
        is_demo = model in MODEL_NAMES
        self._demo_models.setVisible(is_demo)
        self._demo_models.setCurrentIndex(self._demo_models.findData(model))
        name, facts = (
            ("A closed model", _CLOSED) if state.closed else ("Drop a model here", _ANY_MODEL)
        )
        if model:
            name, facts = (
                display_name(Path(model)),
                _summary(card, name_it=not is_demo) if card else "",
            )
        self._name.setVisible(not is_demo)
        self._name.setText(name)
        self._name.setToolTip(tooltip(model) if model else "")
        self._facts.setText(facts)
        self._facts.setVisible(bool(facts))
        self._closed.setVisible(not state.closed)
        self._edit.setText("Edit description…" if card else "Describe it…")
        self._edit.setVisible(inputs.model_format is not None)
        in_doubt = (card and card.guessed) or (inputs.first_look_failure and not inputs.needs_trust)
        self._ask.setVisible(bool(model and in_doubt))
        self._failure.fail(inputs.model_failure)
        if inputs.needs_trust:
            self._need.say(
                "caution",
                "This file can run code on your computer.",
                "It is a program as well as a model. Allow it only if you trust its source.",
                ("I trust it", inputs.trust_model),
            )
        elif inputs.downloading:
            self._need.say(
                "neutral", "Downloading the model…", "", ("Cancel", inputs.stop_download)
            )
        else:
            self._need.hide()

    def describe(self, start: ModelCard | None = None) -> None:
        inputs = self._session.inputs
        CardForm(
            self,
            start or (inputs.proposal and inputs.proposal.card) or self._session.state.card,
            inputs.images,
            needs_architecture=inputs.model_format in BARE_WEIGHTS,
            then=inputs.describe_model,
            weight_sets=inputs.first_look.weight_sets if inputs.first_look else (),
        )

    def ask_author(self) -> None:
        """Offer a message that asks for whatever stands in the way, or has been guessed."""
        inputs, state = self._session.inputs, self._session.state
        name, failure = display_name(Path(state.model or "")), inputs.first_look_failure
        if failure and failure.kind is None:
            text = request_for_file(name, failure.cause.replace(state.model or name, name))
        elif proposal := inputs.proposal:
            close = [each.card for each in proposal.ranked if each.close]
            text = request_for_set_up(name, [proposal.card, *close])
        else:
            text = request_for_set_up(name, [state.card] if state.card else [])
        RequestDialog(self, text)

    def _browse(self) -> None:
        choose_file(self, "Choose the model", MODEL_KINDS, self._session.inputs.choose_model)

    def _browse_folder(self) -> None:
        choose_folder(
            self, "Choose a Hugging Face or timm folder", self._session.inputs.choose_model
        )

    def _ask_name(self) -> None:
        def download() -> None:
            name = field.text().strip()
            self._session.inputs.download_model(hub_name(name) or name)

        field = QLineEdit(placeholderText="Such as google/vit-base-patch16-224")
        field.setAccessibleName("The model's name")
        dialog = Dialog(self, "Download a model from Hugging Face")
        dialog.accepted.connect(download)
        note = (
            "This uses the internet. Only the model's name is sent: no image leaves this computer."
        )
        accept = dialog.present(label(note, "muted"), field, confirm="Download")
        accept.setEnabled(False)
        field.textChanged.connect(lambda text: accept.setEnabled(bool(text.strip())))
        field.setFocus()

    def _choose_demo_model(self) -> None:
        path = self._session.project.locate(self._demo_models.currentData())
        self._session.inputs.choose_model(path)


def _summary(card: ModelCard, *, name_it: bool) -> str:
    height, width = card.input.size
    subject = (
        f"Its architecture is {card.architecture}. It takes"
        if name_it and card.architecture
        else "It takes"
    )
    kind = "colour" if card.input.channels == 3 else "grey"
    return f"{subject} {kind} images of {height} × {width} pixels.\nClasses: {quoted(card.classes)}"
