"""The part of a model's description that says how pixel values are windowed and scaled."""

import re
from collections.abc import Callable

from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLineEdit

from audit_engine.base.errors import InputError
from audit_engine.data.windows import HOUNSFIELD_IN_16_BITS
from audit_engine.schema.card import InputSpec, Window
from audit_engine.schema.recipes import (
    CT_WINDOWS,
    OWN_WINDOWS,
    SCALINGS,
    ct_window_of,
    scaled,
    scaling_of,
)

from .basic import STRETCH, choice, label, row

_OTHER = "Other"
_AS_AUTHORS_SAY = {
    "as for ImageNet": "ImageNet's mean and standard deviation",
    "from 0 to 1": "Divided by 255 (from 0 to 1)",
    "from −1 to 1": "Divided by 127.5, less 1 (from −1 to 1)",
    "from 0 to 255": "Not scaled, or scaled inside the model (from 0 to 255)",
    "as for Caffe": "As for Caffe, VGG or Keras's ResNet50",
    "from 0 to 1, blue first": "Divided by 255, blue first (read with OpenCV)",
    "as for ImageNet, blue first": "ImageNet's mean and standard deviation, blue first",
}


class PixelFields:
    """Adds its rows to a form. Those for deep images are there only if `deep`."""

    def __init__(
        self, form: QFormLayout, spec: InputSpec, changed: Callable[[], None], *, deep: bool
    ) -> None:
        self._form, self._spec = form, spec
        scalings = {_AS_AUTHORS_SAY.get(name, name.capitalize()): name for name in SCALINGS}
        self._scaling = choice(
            "Pixel scaling", {**scalings, _OTHER: _OTHER}, scaling_of(spec) or _OTHER
        )
        self._mean, self._std = (QLineEdit(" ".join(map(str, v))) for v in (spec.mean, spec.std))
        orders = {"Red, green, blue": "rgb", "Blue, green, red": "bgr"}
        self._order = choice("Order of colours", orders, spec.order)
        first_steps = {
            "Start from 0 to 1": "",
            "Standardise each image first": "image",
            "Standardise each colour first": "channel",
            "Stretch each image from 0 to 1 first": "range",
        }
        self._standardise = choice("First step", first_steps, spec.standardise or "")
        depths = sorted({16, 14, 12, 10, spec.bits or 16}, reverse=True)
        scales = {f"{bits}-bit: {2**bits - 1:,} is white": bits for bits in depths}
        self._bits = choice("Scale", {"The depth that the files use": 0, **scales}, spec.bits or 0)

        own = spec.window if isinstance(spec.window, Window) else CT_WINDOWS["soft tissue"]
        windows = {
            "As the files suggest": "",
            **{words.capitalize(): name for name, words in OWN_WINDOWS.items()},
            **{f"CT, {name}": name for name in CT_WINDOWS},
            _OTHER: _OTHER,
        }
        current = (ct_window_of(own) or _OTHER) if isinstance(spec.window, Window) else spec.window
        self._window = choice("Window", windows, current or "")
        self._centre = QDoubleSpinBox(prefix="centre ", decimals=1, minimum=-1e6, maximum=1e6)
        self._width = QDoubleSpinBox(prefix="width ", decimals=1, minimum=0.1, maximum=1e6)
        self._centre.setValue(own.centre)
        self._width.setValue(own.width)
        added = sorted({1024, HOUNSFIELD_IN_16_BITS, own.offset} - {0})
        offsets = {f"A PNG holds the value plus {each:,g}": float(each) for each in added}
        self._offset = choice("Offset", {"Values as stored": 0.0, **offsets}, float(own.offset))
        names = {"Mean": self._mean, "Standard deviation": self._std}
        for name, control in {**names, "Centre": self._centre, "Width": self._width}.items():
            control.setAccessibleName(name)

        self._numbers = row(self._mean, label("Standard deviation", wrap=False), self._std)
        self._steps = row(self._order, self._standardise, STRETCH)
        self._window_row = row(self._window, self._offset, STRETCH)
        self._range = row(self._centre, self._width, STRETCH)
        form.addRow("Pixel scaling", self._scaling)
        form.addRow("Mean", self._numbers)
        form.addRow("Order of colours", self._steps)
        form.addRow("Window", self._window_row)
        form.addRow("", self._range)
        form.addRow("Scale of 16-bit files", self._bits)
        self._deep = deep or bool(spec.window or spec.bits)
        for control in (self._scaling, self._window):
            control.currentIndexChanged.connect(changed)

    def show_what_applies(self) -> None:
        window = self._window.currentData()
        for fields in (self._numbers, self._steps):
            self._form.setRowVisible(fields, self._scaling.currentData() == _OTHER)
        self._form.setRowVisible(self._window_row, self._deep)
        self._form.setRowVisible(self._range, window == _OTHER)
        self._form.setRowVisible(self._bits, self._deep and not window)
        self._offset.setVisible(window in (*CT_WINDOWS, _OTHER))

    def spec(self, channels: int) -> InputSpec:
        """Return the spec with these fields, unchecked. Raises InputError."""
        scaling, spec = self._scaling.currentData(), self._spec.changed(channels=channels)
        if scaling == _OTHER:
            spec = spec.changed(
                mean=_numbers(self._mean.text()),
                std=_numbers(self._std.text()),
                order=self._order.currentData(),
                standardise=self._standardise.currentData() or None,
            )
        elif scaling != scaling_of(spec) or channels != self._spec.channels:
            spec = scaled(spec, scaling)
        window = self._window.currentData() or None
        if window in (*CT_WINDOWS, _OTHER):
            typed = Window(centre=self._centre.value(), width=self._width.value())
            window = CT_WINDOWS.get(window, typed).changed(offset=self._offset.currentData())
        return spec.changed(window=window, bits=self._bits.currentData() or None)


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
