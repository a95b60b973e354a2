"""The form in which a model's card is filled in."""

import re
from collections.abc import Callable, Mapping, Sequence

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
from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.recipes import SCALINGS, scaled, scaling_of
from audit_engine.worker.messages import Failure

from .basic import STRETCH, button, column, label, row
from .dialogs import Dialog
from .notice import Notice

_ARCHITECTURES = (
    *("resnet18", "resnet34", "resnet50", "densenet121", "efficientnet_b0", "mobilenet_v2"),
    *("inception_v3", "vgg16", "convnext_tiny", "vit_base_patch16_224", "swin_t"),
)
_SCALINGS = {name[0].upper() + name[1:]: name for name in SCALINGS}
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
        usual = scaled(InputSpec(size=(224, 224), mean=(0,), std=(1,)), next(iter(SCALINGS)))
        self._before, self._spec = card, card.input if card else usual
        spec = self._spec

        self._architecture = QComboBox(editable=True)
        self._architecture.addItems(_ARCHITECTURES)
        self._architecture.setCurrentText((card and card.architecture) or "")
        self._classes = QPlainTextEdit("\n".join(card.classes if card else labels))
        self._classes.setTabChangesFocus(True)
        self._classes.setFixedHeight(76)
        self._height, self._width = (QSpinBox(minimum=4, maximum=4096, value=v) for v in spec.size)
        self._channels = _choice({"Colour": 3, "Grey": 1}, spec.channels)
        fits = {
            "Stretch": "stretch",
            "Crop the centre": "crop",
            "Pad with black": "pad",
            "Stretch, then crop": "stretch crop",
        }
        self._resize = _choice(fits, spec.resize)
        self._crop = QDoubleSpinBox(minimum=25, maximum=100, decimals=1, prefix="keep ", suffix="%")
        self._crop.setValue(100 * spec.crop_fraction)
        smoothing = {
            name.capitalize(): name for name in ("bilinear", "bicubic", "nearest", "lanczos")
        }
        self._interpolation = _choice(smoothing, spec.interpolation)
        self._scaling = _choice({**_SCALINGS, _OTHER: _OTHER}, scaling_of(spec) or _OTHER)
        scales = {
            f"{bits}-bit: {2**bits - 1:,} is white": bits
            for bits in sorted({16, 14, 12, 10, spec.bits or 16}, reverse=True)
        }
        self._bits = _choice({"The depth that the files use": 0, **scales}, spec.bits or 0)
        self._order = _choice({"Red, green, blue": "rgb", "Blue, green, red": "bgr"}, spec.order)
        self._mean, self._std = (QLineEdit(" ".join(map(str, v))) for v in (spec.mean, spec.std))
        outputs = {"Raw scores (usual in PyTorch)": "logits", "Probabilities": "probabilities"}
        self._output = _choice(outputs, card.output if card else "logits")
        self._multi_label = QCheckBox("It scores several findings independently")
        self._multi_label.setChecked(bool(card and card.multi_label))
        self._notice = Notice()

        self._form = self._lay_out()
        for control in (self._scaling, self._resize):
            control.currentIndexChanged.connect(self._show_what_applies)
        intro = "The model's author will know these answers."
        self.present(label(intro, "muted"), self._form, self._notice, confirm="Save")
        self._show_what_applies()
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

    def _lay_out(self) -> QFormLayout:
        form = QFormLayout()
        form.setVerticalSpacing(9)
        if self._needs_architecture:
            hint = label(
                "Any torchvision or timm name. Leave it blank to have it recognised.",
                "note",
                wrap=False,
            )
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
        form.addRow("Scale of 16-bit files", self._bits)
        form.addRow("Mean", self._mean)
        form.addRow("Standard deviation", self._std)
        form.addRow("Order of colours", self._order)
        form.addRow("The model returns", column(self._output, self._multi_label, spacing=4))
        names = {"Architecture": self._architecture, "Classes": self._classes}
        for name, control in {**names, "Height": self._height, "Width": self._width}.items():
            control.setAccessibleName(name)
        return form

    def _show_what_applies(self) -> None:
        for field in (self._mean, self._std, self._order):
            self._form.setRowVisible(field, self._scaling.currentText() == _OTHER)
        self._crop.setVisible("crop" in self._resize.currentData())
        self.fit_height()

    def _class_names(self) -> list[str]:
        return [name.strip() for name in self._classes.toPlainText().splitlines() if name.strip()]

    def _reverse(self) -> None:
        self._classes.setPlainText("\n".join(reversed(self._class_names())))

    def _card(self) -> ModelCard:
        scaling, resize = self._scaling.currentData(), self._resize.currentData()
        spec = self._spec.changed(channels=self._channels.currentData())
        if scaling == _OTHER:
            mean, std = _numbers(self._mean.text()), _numbers(self._std.text())
            spec = spec.changed(mean=mean, std=std, order=self._order.currentData())
        elif scaling != scaling_of(spec) or spec.channels != self._spec.channels:
            spec = scaled(spec, scaling)
        kept = self._crop.value() / 100 if "crop" in resize else 1
        values = {
            "architecture": self._architecture.currentText().strip() or None,
            "head_activation": self._before and self._before.head_activation,
            "classes": self._class_names(),
            "output": self._output.currentData(),
            "multi_label": self._multi_label.isChecked(),
            "input": dict(spec)
            | {
                "size": (self._height.value(), self._width.value()),
                "resize": resize,
                # The box rounds, and must not move a crop that was left alone.
                "crop_fraction": spec.crop_fraction
                if abs(kept - spec.crop_fraction) < 6e-4
                else kept,
                "interpolation": self._interpolation.currentData(),
                "bits": self._bits.currentData() or None,
            },
        }
        card = ModelCard.checked(values, what="This description")
        is_the_guess = self._before and self._before == card.changed(guessed=True)
        return card.changed(guessed=bool(is_the_guess))


def _choice(options: Mapping[str, object], chosen: object) -> QComboBox:
    box = QComboBox()
    for text, value in options.items():
        box.addItem(text, value)
    box.setCurrentIndex(box.findData(chosen))
    return box


def _numbers(text: str) -> tuple[float, ...]:
    """Read `[0.5, 0.5]` as pasted from code, or `0,5 0,5` as typed with decimal commas."""
    if "." not in text:
        text = re.sub(r"(?<![\d,])(\d+),(\d+)(?!\d|,\d)", r"\1.\2", text)
    try:
        return tuple(float(part) for part in re.split(r"[\s,;()\[\]]+", text) if part)
    except ValueError as error:
        raise InputError(
            f'"{text}" is not a list of numbers.', "Type one number, or three, like 0.5 0.5 0.5."
        ) from error
