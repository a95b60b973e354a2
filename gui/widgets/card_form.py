"""The form in which a model's card is filled in."""

import re
from collections.abc import Callable, Mapping, Sequence

from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from audit_engine.card import InputSpec, ModelCard
from audit_engine.errors import InputError
from audit_engine.worker.messages import Failure

from .basic import STRETCH, button, column, label, row
from .dialogs import Dialog
from .notice import Notice

_ARCHITECTURES = (
    *("resnet18", "resnet34", "resnet50", "densenet121", "efficientnet_b0", "mobilenet_v2"),
    *("inception_v3", "vgg16", "convnext_tiny", "vit_base_patch16_224", "swin_t"),
)
_Scaling = tuple[tuple[float, ...], tuple[float, ...]]
_SCALINGS: dict[str, _Scaling] = {
    "As for ImageNet (the most common)": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "From −1 to 1": ((0.5,), (0.5,)),
    "From 0 to 1": ((0.0,), (1.0,)),
    "From 0 to 255": ((0.0,), (1 / 255,)),
}
_OTHER = "Other"


class CardForm(Dialog):
    def __init__(
        self,
        parent: QWidget,
        card: ModelCard | None,
        labels: Sequence[str],
        *,
        needs_architecture: bool,
        then: Callable[[ModelCard], None],
    ) -> None:
        """`labels` are the dataset's classes, offered as a start where there is no card yet."""
        super().__init__(parent, "Describe the model")
        self.setMinimumWidth(620)
        self._then, self._needs_architecture = then, needs_architecture
        mean, std = next(iter(_SCALINGS.values()))
        spec = card.input if card else InputSpec(size=(224, 224), mean=mean, std=std)

        self._architecture = QComboBox(editable=True)
        self._architecture.addItems(_ARCHITECTURES)
        self._architecture.setCurrentText((card and card.architecture) or "")
        self._classes = QPlainTextEdit("\n".join(card.classes if card else labels))
        self._classes.setTabChangesFocus(True)
        self._classes.setFixedHeight(76)
        self._height, self._width = (QSpinBox(minimum=4, maximum=4096, value=v) for v in spec.size)
        self._channels = _choice({"Colour": 3, "Grey": 1}, spec.channels)
        fits = {"Stretch": "stretch", "Crop the centre": "crop", "Pad with black": "pad"}
        self._resize = _choice(fits, spec.resize)
        self._crop = QDoubleSpinBox(minimum=25, maximum=100, decimals=1, prefix="keep ", suffix="%")
        self._crop.setValue(100 * spec.crop_fraction)
        smoothing = {
            name.capitalize(): name for name in ("bilinear", "bicubic", "nearest", "lanczos")
        }
        self._interpolation = _choice(smoothing, spec.interpolation)
        self._scaling = QComboBox()
        self._scaling.addItems([*_SCALINGS, _OTHER])
        known = (name for name, scaling in _SCALINGS.items() if scaling == (spec.mean, spec.std))
        self._scaling.setCurrentText(next(known, _OTHER))
        self._mean, self._std = (QLineEdit(" ".join(map(str, v))) for v in (spec.mean, spec.std))
        outputs = {"Raw scores (usual in PyTorch)": "logits", "Probabilities": "probabilities"}
        self._output = _choice(outputs, card.output if card else "logits")
        self._notice = Notice()

        self._form = self._lay_out()
        for control in (self._scaling, self._resize):
            control.currentIndexChanged.connect(self._show_what_applies)
        intro = "The file does not say how to use the model. Its author will know these answers."
        self.present(label(intro, "muted"), self._form, self._notice, confirm="Save")
        self._show_what_applies()
        (self._architecture if needs_architecture else self._classes).setFocus()

    def accept(self) -> None:
        try:
            card = self._card()
        except InputError as error:
            self._notice.fail(Failure.of(error))
        else:
            super().accept()
            self._then(card)

    def _lay_out(self) -> QFormLayout:
        form = QFormLayout()
        form.setVerticalSpacing(9)
        if self._needs_architecture:
            hint = label("Choose one, or type any torchvision or timm name.", "note", wrap=False)
            form.addRow("Architecture", column(self._architecture, hint, spacing=2))
        hint = label("One per line, in the order of the model's outputs.", "note", wrap=False)
        order = row(hint, STRETCH, button("Reverse the order", self._reverse, "link"))
        form.addRow("Classes", column(self._classes, order, spacing=2))
        high, wide = (label(word, "muted", wrap=False) for word in ("high", "wide"))
        form.addRow(
            "Input size", row(self._height, high, self._width, wide, self._channels, STRETCH)
        )
        form.addRow(
            "Fitting to that size", row(self._resize, self._crop, self._interpolation, STRETCH)
        )
        form.addRow("Pixel scaling", self._scaling)
        form.addRow("Mean", self._mean)
        form.addRow("Standard deviation", self._std)
        form.addRow("The model returns", self._output)
        names = {"Architecture": self._architecture, "Classes": self._classes}
        for name, control in {**names, "Height": self._height, "Width": self._width}.items():
            control.setAccessibleName(name)
        return form

    def _show_what_applies(self) -> None:
        for field in (self._mean, self._std):
            self._form.setRowVisible(field, self._scaling.currentText() == _OTHER)
        self._crop.setVisible(self._resize.currentData() == "crop")
        self.fit_height()

    def _class_names(self) -> list[str]:
        return [name.strip() for name in self._classes.toPlainText().splitlines() if name.strip()]

    def _reverse(self) -> None:
        self._classes.setPlainText("\n".join(reversed(self._class_names())))

    def _card(self) -> ModelCard:
        architecture = self._architecture.currentText().strip()
        if self._needs_architecture and not architecture:
            raise InputError("The architecture is needed.", "This file holds only the weights.")
        preset = _SCALINGS.get(self._scaling.currentText())
        mean, std = preset or (_numbers(self._mean.text()), _numbers(self._std.text()))
        channels, resize = self._channels.currentData(), self._resize.currentData()
        if preset and len(mean) > channels:
            mean, std = (round(sum(mean) / len(mean), 3),), (round(sum(std) / len(std), 3),)
        values = {
            "architecture": architecture or None,
            "classes": self._class_names(),
            "output": self._output.currentData(),
            "input": {
                "size": (self._height.value(), self._width.value()),
                "channels": channels,
                "resize": resize,
                "crop_fraction": self._crop.value() / 100 if resize == "crop" else 1,
                "interpolation": self._interpolation.currentData(),
                "mean": mean,
                "std": std,
            },
        }
        return ModelCard.checked(values, what="This description")


def _choice(options: Mapping[str, object], chosen: object) -> QComboBox:
    box = QComboBox()
    for text, value in options.items():
        box.addItem(text, value)
    box.setCurrentIndex(box.findData(chosen))
    return box


def _numbers(text: str) -> tuple[float, ...]:
    """Takes `[0.5, 0.5]` as pasted from code, and `0,5 0,5` as typed with decimal commas."""
    if "." not in text:
        text = re.sub(r"(?<![\d,])(\d+),(\d+)(?!\d|,\d)", r"\1.\2", text)
    try:
        return tuple(float(part) for part in re.split(r"[\s,;()\[\]]+", text) if part)
    except ValueError as error:
        raise InputError(
            f'"{text}" is not a list of numbers.', "Type one number, or three, like 0.5 0.5 0.5."
        ) from error
