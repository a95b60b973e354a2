"""Choosing one window for a whole set, from those that its files suggest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from audit_engine.data.image import FileWindows
from audit_engine.schema.card import Window, WindowChoice

HOUNSFIELD_IN_16_BITS = 32768
"""What is added to Hounsfield units to store them in a PNG."""


@dataclass(frozen=True)
class SetWindow:
    """How a set's grey values are shown where no model card says."""

    choice: WindowChoice | None = None
    """None for a set with no grey DICOM that needs one."""
    is_open: bool = False
    """The files allow others, so the model may have been trained with one of those."""
    hounsfield_offset: int | None = None
    """What has been added to the values, if they are Hounsfield units."""


def window_of(grey: Sequence[FileWindows]) -> SetWindow:
    """Return the window that most of a CT set lists, or that all of another set does.

    Other values, such as an X-ray's, have no fixed scale, so each file keeps its own window.
    """
    grey = [each for each in grey if each.deep] or grey  # 8-bit files keep their own.
    if not grey:
        return SetWindow()
    listed = Counter(window for each in grey for window in dict.fromkeys(each.listed))
    firsts = Counter(each.listed[0] for each in grey if each.listed)
    is_ct, tables = (
        all(each.hounsfield and each.deep for each in grey),
        any(each.table for each in grey),
    )
    choice: WindowChoice = "first" if listed else "table" if tables else "range"
    if listed:
        best: Window = max(
            listed, key=lambda window: (listed[window], firsts[window], window.width)
        )
        choice = best if is_ct or (listed[best] == len(grey) and grey[0].deep) else choice
    several = any(len(each.listed) + each.table > 1 for each in grey)
    return SetWindow(choice, is_ct or several, 0 if is_ct else None)
