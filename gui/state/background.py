"""Short work, such as reading files, kept off the window's thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Literal, TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, Signal

from audit_engine.worker.messages import Failure

Lane = Literal["files", "image", "thumbnails", "report", "recent"]
"""Each lane is one thread, so that a queue of thumbnails never delays the canvas."""

Value = TypeVar("Value")


class _Courier(QObject):
    arrived = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.arrived.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def _deliver(self, call: Callable[[], None]) -> None:
        call()


def in_background(
    owner: QObject,
    lane: Lane,
    work: Callable[[], Value],
    on_done: Callable[[Value], None],
    on_failure: Callable[[Failure], None],
) -> Future[Value]:
    """Run `work` on its lane's thread.

    One of the callbacks runs on the window's thread, unless `owner` is gone by then.
    """
    courier = _courier()

    def deliver(future: Future[Any]) -> None:
        if future.cancelled() or not shiboken6.isValid(owner):
            return
        if (error := future.exception()) is not None:
            on_failure(Failure.of(error))
        else:
            on_done(future.result())

    future = _thread(lane).submit(work)
    future.add_done_callback(lambda done: courier.arrived.emit(lambda: deliver(done)))
    return future


def drain() -> None:
    """Drop what is queued and wait for what has started, so that no thread outlives Qt."""
    for thread in _threads.values():
        thread.shutdown(cancel_futures=True)
    _threads.clear()


_threads: dict[Lane, ThreadPoolExecutor] = {}


def _thread(lane: Lane) -> ThreadPoolExecutor:
    if lane not in _threads:
        _threads[lane] = ThreadPoolExecutor(1, lane)
    return _threads[lane]


@cache
def _courier() -> _Courier:
    return _Courier()
