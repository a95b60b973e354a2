"""The window and level by which the canvas shows an image. The model never sees them."""

from collections.abc import Callable

from audit_engine.data.image import Image

Window = tuple[float, float]
"""A centre and a width."""

_USUAL: Window = (127.5, 255.0)
_NARROWEST, _WIDEST = 0.05, 20_000


class GreyWindow:
    def __init__(self, changed: Callable[[], object]) -> None:
        self._changed = changed
        self._image: Image | None = None
        self.levels = _USUAL
        """In grey levels."""
        self.hounsfield_offset: int | None = None
        """What has been added to the values, if they are a CT's."""

    @property
    def is_usual(self) -> bool:
        return self.levels == _USUAL

    @property
    def own(self) -> Window:
        """In the image's own values, which for a CT are Hounsfield units."""
        centre, width = self._image.in_own_units(*self.levels) if self._image else _USUAL
        return centre - (self.hounsfield_offset or 0), width

    @property
    def caption(self) -> str:
        if self.is_usual and not (self._image and self._image.deep):
            return ""
        centre, width = self.own
        form, reset = ",.2f" if width < 10 else ",.0f", "" if self.is_usual else " (0 resets)"
        return f"Window {width:{form}}, level {centre:{form}}{reset}"

    def set_own(self, centre: float, width: float) -> None:
        if self._image:
            self._set(self._image.in_grey_levels(centre + (self.hounsfield_offset or 0), width))

    def drag(self, across: float, down: float) -> None:
        centre, width = self.levels
        width = min(_WIDEST, max(_NARROWEST, width * 2 ** (across / 150)))
        self._set((centre + width * down / 300, width))

    def reset(self) -> None:
        self._set(_USUAL)

    def carry_to(self, image: Image) -> None:
        """Keep a changed window for the next image, if its values are on the same scale."""
        before, own, self._image = self._image, self.own, image
        if (
            self.is_usual
            or not before
            or (before.encoding, before.deep) != (image.encoding, image.deep)
        ):
            self.reset()
        else:
            self.set_own(*own)

    def _set(self, levels: Window) -> None:
        self.levels = levels
        self._changed()
