"""The window as a program on a desktop: its scale, its worker's pipe, and the self-test."""

import os
import signal
import subprocess
import sys

import filelock
import pytest
from audit_engine.gui.state.supervisor import Ticket
from PySide6.QtGui import QGuiApplication

from audit_engine.worker.messages import Guess

MEASURE = """
from audit_engine.gui.app import application, MainWindow
screen, window = application().primaryScreen(), MainWindow()
print(screen.availableGeometry().size().boundedTo(window.size()) == window.size())
print(screen.devicePixelRatio())
"""


@pytest.mark.parametrize(("scale", "kept"), [(1, 1), (1.1, 1.1), (2, 1.12)])
def test_the_window_fits_the_screen_at_the_largest_scale_that_can(qapp, scale, kept):
    if qapp.platformName() != "xcb":
        pytest.skip("it needs the tests' own screen of 1366 x 768")
    settings = os.environ | {"QT_SCREEN_SCALE_FACTORS": str(scale)}
    fits, ratio = subprocess.check_output([sys.executable, "-c", MEASURE], env=settings).split()
    assert (fits, float(ratio)) == (b"True", pytest.approx(kept, abs=0.01))


@pytest.mark.skipif(os.name == "nt", reason="it suspends the worker with a signal")
def test_a_large_job_does_not_hold_the_window_while_the_worker_cannot_read(user, qtbot):
    worker, answers = user.window.worker, []
    process = user.wait(lambda: worker.process)
    os.kill(process.pid, signal.SIGSTOP)
    worker.submit(Ticket(Guess("x" * 10**7, ()), answers.append, answers.append))
    qtbot.wait(100)
    os.kill(process.pid, signal.SIGCONT)
    assert user.wait(lambda: answers) == [{}]


def test_help_runs_the_self_test_and_says_why_it_failed(painter, home):
    painter.click("Help")
    with filelock.FileLock(home / "self-test.lock"):
        painter.click("Self-test…")
        painter.sees("The self-test failed")
    painter.click("Copy summary")
    assert "Another self-test is running" in QGuiApplication.clipboard().text()
