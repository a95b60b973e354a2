"""The worker's main loop: one job at a time, until the window goes."""

import multiprocessing
import os
import threading
import time
from importlib import import_module
from multiprocessing.connection import Connection

from audit_engine.base.progress import Progress
from audit_engine.worker.messages import Announced, Cancel, Failure, Finished, Progressed

_REPORT_EVERY = 0.05


class _CancelledError(Exception):
    pass


def serve(window: Connection) -> None:
    threading.Thread(target=_exit_with_window, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # It fills every core, and the window must still answer at once.
    # By name, since the window's process imports this module to start it and must not get torch.
    handle = import_module("audit_engine.worker.handlers").handle
    last_report, last_text = 0.0, ""

    def report(text: str, done: float) -> None:
        nonlocal last_report, last_text
        if text != last_text or time.monotonic() - last_report > _REPORT_EVERY:
            last_report, last_text = time.monotonic(), text
            if window.poll() and isinstance(window.recv(), Cancel):
                raise _CancelledError
            window.send(Progressed(text, done))

    while True:
        try:
            job = window.recv()
        except (EOFError, OSError):  # The window has closed.
            return
        if isinstance(job, Cancel):  # It crossed with the answer to its job.
            continue
        answer: Finished | Failure
        try:
            answer = Finished(
                handle(job, Progress(report, listener=lambda text: window.send(Announced(text))))
            )
        except _CancelledError:
            answer = Finished(None)
        except Exception as error:  # The window shows it.
            answer = Failure.of(error)
        window.send(answer)


def _exit_with_window() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
