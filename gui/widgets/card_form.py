"""The form in which a model's card is filled in."""

from collections.abc import Callable, Sequence
from typing import get_args

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from audit_engine.base.errors import InputError
from audit_engine.data.image_set import ImageSet
from audit_engine.schema.card import Activation, HeadOrder, InputSpec, ModelCard
from audit_engine.schema.recipes import SCALINGS, scaled
from audit_engine.worker.messages import Failure

from .basic import STRETCH, button, choice, column, label, row
from .dialogs import Dialog
from .notice import Notice
from .pixel_fields import PixelFields

_ARCHITECTURES = (
    *("resnet18", "resnet34", "resnet50", "densenet121", "efficientnet_b0", "mobilenet_v2"),
    *("inception_v3", "vgg16", "convnext_tiny", "vit_base_patch16_224", "swin_t"),
)
_FITS = {
    "Stretch": "stretch",
    "Crop the centre": "crop",
    "Pad": "pad",
    "Stretch, then crop": "stretch crop",
}
_OUTPUTS = {
    "Raw scores (usual in PyTorch)": "logits",
    "Probabilities": "probabilities",
    "A sigmoid for each class, of which the highest wins": "sigmoids",
    "Two sigmoids, of which the disease's counts": "disease sigmoid",
}


class CardForm(Dialog):
    def __init__(
        self,
        parent: QWidget,
        card: ModelCard | None,
        images: ImageSet | None,
        *,
        needs_architecture: bool,
        then: Callable[[ModelCard], None],
        weight_sets: Sequence[str] = (),
    ) -> None:
        """The labels of `images` are offered as the classes, where there is no card yet."""
        super().__init__(parent, "Describe the model")
        self.setMinimumWidth(680)
        usual = scaled(InputSpec(size=(224, 224), mean=(0,), std=(1,)), next(iter(SCALINGS)))
        self._then, self._before, spec = then, card, card.input if card else usual
        self._form = form = QFormLayout()
        form.setVerticalSpacing(7)

        self._architecture = QComboBox(editable=True)
        self._architecture.addItems(_ARCHITECTURES)
        self._architecture.setCurrentText((card and card.architecture) or "")
        if field := self._architecture.lineEdit():
            field.setPlaceholderText("Any torchvision or timm name, or blank to have it recognised")
        if needs_architecture:
            form.addRow("Architecture", self._architecture)
        labels = list(images.class_counts()) if images else []
        self._classes = QPlainTextEdit("\n".join(card.classes if card else labels))
        self._classes.setTabChangesFocus(True)
        self._classes.setFixedHeight(64)
        hint = label("One per line, in the order of the model's outputs.", "note", wrap=False)
        order = row(hint, STRETCH, button("Reverse the order", self._reverse, "link"))
        form.addRow("Classes", column(self._classes, order, spacing=2))
        self._add_size(spec)
        deep = bool(images and (images.deep or images.own_window.choice))
        self._pixels = PixelFields(form, spec, self._show_what_applies, deep=deep)
        self._output = choice("Output", _OUTPUTS, card.output if card else "logits")
        self._multi_label = QCheckBox("It scores several findings independently")
        self._multi_label.setChecked(bool(card and card.multi_label))
        form.addRow("The model returns", column(self._output, self._multi_label, spacing=4))
        self._add_parts(card, weight_sets, has_head=needs_architecture)

        self._confirmed = QCheckBox("The model's author has confirmed this")
        self._notice = Notice()
        names = {"Architecture": self._architecture, "Classes": self._classes, "Crop": self._crop}
        for name, control in {**names, "Height": self._height, "Width": self._width}.items():
            control.setAccessibleName(name)
        self._resize.currentIndexChanged.connect(self._show_what_applies)
        is_guess = bool(card and card.guessed)
        intro = "This is CueCheck's guess." if is_guess else "The model's author will know this."
        self._show_what_applies()
        self.present(
            label(intro, "muted"), form, *[self._confirmed] * is_guess, self._notice, confirm="Save"
        )
        (self._architecture if needs_architecture else self._classes).setFocus()

    def accept(self) -> None:
        try:
            card = self._card()
        except InputError as error:
            self._notice.fail(Failure.of(error))
            self.fit_height()
        else:
            super().accept()
            self._then(card)

    def _add_size(self, spec: InputSpec) -> None:
        self._height, self._width = (QSpinBox(minimum=4, maximum=4096, value=v) for v in spec.size)
        self._channels = choice("Channels", {"Colour": 3, "Grey": 1}, spec.channels)
        self._resize = choice("Fitting", _FITS, spec.resize)
        self._crop = QDoubleSpinBox(minimum=25, maximum=100, decimals=1, prefix="keep ", suffix="%")
        self._crop.setValue(100 * spec.crop_fraction)
        smoothing = {n.capitalize(): n for n in ("bilinear", "bicubic", "nearest", "lanczos")}
        self._interpolation = choice("Interpolation", smoothing, spec.interpolation)
        high, wide = (label(word, "muted", wrap=False) for word in ("high", "wide"))
        size = row(self._height, high, self._width, wide, self._channels, STRETCH)
        self._form.addRow("Input size", size)
        fitting = row(self._resize, self._crop, self._interpolation, STRETCH)
        self._form.addRow("Fitting to that size", fitting)

    def _add_parts(self, card: ModelCard | None, sets: Sequence[str], *, has_head: bool) -> None:
        """Add the rows that choose among a file's weights and outputs. Few models need them."""
        self._weights = QComboBox(editable=True)
        self._weights.setAccessibleName("Weights")
        self._weights.addItems([*sets, ", ".join(sets)] if sets else [])
        self._weights.setCurrentText(", ".join(card.weights) if card else "")
        self._output_name = QLineEdit((card and card.output_name) or "")
        self._output_name.setAccessibleName("Output to read")
        activations = {"Try each": ""} | {name: name for name in get_args(Activation)}
        orders = {"Either order": ""} | {name.capitalize(): name for name in get_args(HeadOrder)}
        self._activation = choice("Activation", activations, (card and card.head_activation) or "")
        self._head_order = choice("Order in the head", orders, (card and card.head_order) or "")
        parts = row(self._weights, label("Output to read", wrap=False), self._output_name)
        parts.setStretch(0, 1)
        head = row(self._activation, self._head_order, STRETCH)
        more = button(
            "It has several sets of weights, outputs or last layers", lambda: show(True), "link"
        )
        self._form.addRow("Weights to use", parts)
        self._form.addRow("Activation in its head", head)
        self._form.addRow("", more)

        def show(shown: bool) -> None:
            self._form.setRowVisible(parts, shown)
            self._form.setRowVisible(head, shown and has_head)
            self._form.setRowVisible(more, not shown)
            self.fit_height()

        show(bool(sets or (card and (card.weights or card.output_name or card.head_activation))))

    def _show_what_applies(self) -> None:
        self._pixels.show_what_applies()
        self._crop.setVisible("crop" in self._resize.currentData())
        self.fit_height()

    def _class_names(self) -> list[str]:
        return [name.strip() for name in self._classes.toPlainText().splitlines() if name.strip()]

    def _reverse(self) -> None:
        self._classes.setPlainText("\n".join(reversed(self._class_names())))

    def _card(self) -> ModelCard:
        before, resize = self._before, self._resize.currentData()
        spec = self._pixels.spec(self._channels.currentData())
        kept = self._crop.value() / 100 if "crop" in resize or spec.padding == "mean" else 1
        fitting = {
            "size": (self._height.value(), self._width.value()),
            "resize": resize,
            # The box rounds, and must not move a crop that was left alone.
            "crop_fraction": spec.crop_fraction if abs(kept - spec.crop_fraction) < 6e-4 else kept,
            "interpolation": self._interpolation.currentData(),
        }
        weights = [name.strip() for name in self._weights.currentText().split(",")]
        values = (dict(before) if before else {}) | {
            "architecture": self._architecture.currentText().strip() or None,
            "head_activation": self._activation.currentData() or None,
            "head_order": self._head_order.currentData() or None,
            "weights": list(filter(None, weights)),
            "output_name": self._output_name.text().strip() or None,
            "classes": self._class_names(),
            "output": self._output.currentData(),
            "multi_label": self._multi_label.isChecked(),
            "input": dict(spec) | fitting,
            "guessed": bool(before and before.guessed) and not self._confirmed.isChecked(),
        }
        return ModelCard.checked(values, what="This description")
