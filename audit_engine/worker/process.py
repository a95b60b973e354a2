"""The worker's main loop: one job at a time, until the window goes."""

import multiprocessing
import os
import threading
import time
from dataclasses import replace
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from audit_engine.base.process import lower_priority, prepare_process
from audit_engine.base.progress import Progress
from audit_engine.schema import CueSoFar
from audit_engine.worker.messages import (
    Announced,
    Cancel,
    Failure,
    Finished,
    Progressed,
    RunAudit,
    StopAndKeep,
)

_REPORT_EVERY = 0.05


class _CancelledError(Exception):
    pass


class _Line:
    """The pipe to the window, for the length of one job. It is the job's Watcher."""

    def __init__(self, window: Connection) -> None:
        self._window, self._stop_asked = window, False
        self._last_report, self._last_text = 0.0, ""

    def report(self, text: str, done: float) -> None:
        if text != self._last_text or time.monotonic() - self._last_report > _REPORT_EVERY:
            self._last_report, self._last_text = time.monotonic(), text
            if self._window.poll():
                if isinstance(self._window.recv(), Cancel):
                    raise _CancelledError
                self._stop_asked = True
            self._window.send(Progressed(text, done))

    def show(self, so_far: str | CueSoFar) -> None:
        self._window.send(Announced(so_far))

    def wants_to_stop(self) -> bool:
        return self._stop_asked


def start_worker() -> tuple[BaseProcess, Connection]:
    """Start a worker, and return it with the pipe that takes its jobs."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(window: Connection) -> None:
    threading.Thread(target=_exit_with_window, daemon=True).start()
    prepare_process()
    lower_priority()  # It fills every core, and the window must still answer at once.
    # By name, since the window's process imports this module to start it and must not get torch.
    handle = import_module("audit_engine.worker.handlers").handle
    while True:
        try:
            job = window.recv()
        except (EOFError, OSError):  # The window has closed.
            return
        if isinstance(job, Cancel | StopAndKeep):  # It crossed with the answer to its job.
            continue
        answer: Finished | Failure
        line = _Line(window)
        progress = Progress(line.report, listener=line.show)
        try:
            watched = isinstance(job, RunAudit)
            answer = Finished(handle(job, replace(progress, watcher=line) if watched else progress))
        except _CancelledError:
            answer = Finished(None)
        except Exception as error:  # The window shows it.
            answer = Failure.of(error)
        window.send(answer)


def _exit_with_window() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
