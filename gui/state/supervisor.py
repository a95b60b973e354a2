"""The window's side of the worker process: starting it, queueing jobs, and noticing its death."""

import pickle
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Literal, get_args

from PySide6.QtCore import QObject, QTimer

from audit_engine.schema import CueSoFar
from audit_engine.worker.messages import (
    Announced,
    Cancel,
    Failure,
    Finished,
    Job,
    Progressed,
    StopAndKeep,
)
from audit_engine.worker.process import start_worker

Urgency = Literal["now", "pausable", "idle"]
"""A job that is not for "now" gives way to a more urgent one, and later goes on from the cache."""

_GRACE_SECONDS = 1.2
_DIED = Failure(
    "The part of CueCheck that runs the model stopped unexpectedly, perhaps for lack of memory.",
    "Your painted work is saved. Close other programs, then retry.",
)


@dataclass(eq=False)
class Ticket:
    job: Job
    on_done: Callable[[Any], None]
    on_failure: Callable[[Failure], None]
    on_progress: Callable[[str, float], None] | None = None
    on_news: Callable[[str | CueSoFar], None] | None = None
    urgency: Urgency = "now"
    cancelled: bool = False

    @property
    def rank(self) -> int:
        return get_args(Urgency).index(self.urgency)


class Supervisor(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.process: BaseProcess | None = None
        self._pipe: Connection | None = None
        self._sender = ThreadPoolExecutor(1, "sender")
        self._waiting: list[Ticket] = []
        self._running: Ticket | None = None
        self._pausing = False
        self._kill_at: float | None = None
        self._timer = QTimer(self, interval=20)
        self._timer.timeout.connect(self._poll)

    def start(self) -> None:
        """Start the process if need be. Doing so early hides the time that torch takes to load."""
        if self._pipe is None or self.process is None or not self.process.is_alive():
            self._end_process()
            self.process, self._pipe = start_worker()

    @property
    def idle(self) -> bool:
        return all(t.urgency == "idle" for t in (self._running, *self._waiting) if t)

    def submit(self, ticket: Ticket) -> Ticket:
        self._waiting.append(ticket)
        self._timer.start()
        if self._running and self._running.rank > ticket.rank and not self._pausing:
            self._pausing = True
            self._send(Cancel())
        return ticket

    def cancel(self, ticket: Ticket | None, *, by_force: bool = False) -> None:
        """Cancel a ticket, which hears no more.

        `by_force` kills a worker that does not stop at once.
        """
        if ticket is None or ticket.cancelled:
            return
        ticket.cancelled = True
        if ticket in self._waiting:
            self._waiting.remove(ticket)
        elif ticket is self._running:
            self._kill_at = time.monotonic() + _GRACE_SECONDS if by_force else None
            self._send(Cancel())

    def stop_and_keep(self, ticket: Ticket | None) -> None:
        """Ask a running audit to end with what it knows."""
        if ticket and ticket is self._running:
            self._send(StopAndKeep())

    def forget_jobs(self) -> None:
        for ticket in (self._running, *self._waiting):
            self.cancel(ticket)

    def stop(self) -> None:
        self._waiting.clear()
        self._running = None
        self._timer.stop()
        self._end_process()

    def _send(self, message: Job | Cancel | StopAndKeep) -> None:
        """Send on a thread: a pipe holds only 8 KB on Windows, and a new worker is slow to read.

        If that fails the worker has died, which the next poll notices.
        """
        if self._pipe:
            self._sender.submit(self._pipe.send_bytes, pickle.dumps(message))

    def _poll(self) -> None:
        try:
            if self._running is None and self._waiting:
                self._waiting.sort(key=lambda ticket: ticket.rank)
                self._running, self._pausing = self._waiting.pop(0), False
                self.start()
                self._send(self._running.job)
            replies = []
            # On Windows, the pipe of a worker that dies as it starts stays open.
            has_died = self.process is not None and not self.process.is_alive()
            while self._running and self._pipe and self._pipe.poll():
                if isinstance(reply := self._pipe.recv(), Announced):
                    if self._running.on_news and not self._running.cancelled:
                        self._running.on_news(reply.news)
                    continue
                replies.append(reply)
                if not isinstance(replies[-1], Progressed):
                    break
            if has_died and not replies:
                raise EOFError
        except (EOFError, OSError):
            replies = [_DIED]
        if self._kill_at and time.monotonic() > self._kill_at:
            replies = [_DIED]
        if self._running is None:
            self._timer.stop()
        elif replies and not isinstance(replies[-1], Progressed):
            self._finish(replies[-1])
        elif replies and self._running.on_progress and not self._running.cancelled:
            self._running.on_progress(replies[-1].text, replies[-1].done)

    def _finish(self, reply: Finished | Failure) -> None:
        ticket, self._running, self._kill_at = self._running, None, None
        if reply is _DIED:
            self._end_process()
        if ticket is None or ticket.cancelled:
            return
        if self._pausing and isinstance(reply, Finished) and reply.value is None:
            self._waiting.insert(0, ticket)
        elif isinstance(reply, Finished):
            ticket.on_done(reply.value)
        else:
            ticket.on_failure(reply)

    def _end_process(self) -> None:
        """Kill the worker. That is safe, since a save that is cut off is undone later."""
        if self.process:
            self.process.kill()
        if self._pipe and sys.platform == "win32":
            self._pipe.close()  # There, that ends a send which is under way.
        elif self._pipe:
            self._sender.submit(self._pipe.close)  # After any send, which the kill has ended.
        self.process = self._pipe = None
