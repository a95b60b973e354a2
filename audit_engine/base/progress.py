"""Progress of long work. To cancel the work, raise from the callback."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

ProgressCallback = Callable[[str, float], None]
"""Receives what is being done, and the share of the whole job that is finished."""


class Watcher(Protocol):
    """Someone who follows an audit as it forms, and may stop it and keep what is known."""

    def show(self, so_far: Any) -> None:
        """Take a `CueSoFar`."""

    def wants_to_stop(self) -> bool: ...


@dataclass(frozen=True)
class Progress:
    """A stretch of the whole job. Code reports 0 to 1 within its own stretch."""

    callback: ProgressCallback | None = None
    text: str = ""
    start: float = 0.0
    end: float = 1.0
    listener: Callable[[str], None] | None = None
    """Hears each first result as it comes."""
    watcher: Watcher | None = None

    def __call__(self, done: float) -> None:
        if self.callback:
            self.callback(self.text, self.start + done * (self.end - self.start))

    def announce(self, text: str) -> None:
        if self.listener:
            self.listener(text)

    def show(self, so_far: object) -> None:
        if self.watcher:
            self.watcher.show(so_far)

    def unheard(self) -> "Progress":
        """Return the same stretch, for work whose first results would mislead."""
        return replace(self, listener=None, watcher=None)

    def about(self, subject: str) -> "Progress":
        """Return the same stretch, with `subject` before each text."""
        if (callback := self.callback) is None:
            return self
        return replace(self, callback=lambda text, done: callback(f"{subject}: {text}", done))

    def split(self, *parts: tuple[str, float]) -> list["Progress"]:
        """Divide this stretch between parts, each a text and its relative cost."""
        unit = (self.end - self.start) / (sum(cost for _, cost in parts) or 1)
        stretches, start = [], self.start
        for text, cost in parts:
            stretches.append(
                replace(self, text=text or self.text, start=start, end=start + cost * unit)
            )
            start += cost * unit
        return stretches


SILENT = Progress()
