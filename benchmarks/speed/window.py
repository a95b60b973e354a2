"""The window: its launch, its stalls in an audit, Cancel, a killed worker, one repainted mask."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from audit_engine.gui import theme
from audit_engine.gui.editor.canvas import Canvas
from audit_engine.gui.main_window import MainWindow
from PySide6.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from audit_engine import Settings
from audit_engine.project.project import Project
from audit_engine.schema.card import read_card

_LAUNCH = """
from PySide6.QtCore import QTimer
from audit_engine.cli.main import main
from audit_engine.gui.pages.start import StartPage
StartPage.paintEvent = lambda *_: QTimer.singleShot(0, lambda: __import__("os")._exit(0))
main([])
"""


def wait(finished: Callable[[], object]) -> tuple[float, float]:
    """Seconds until it is so, and the longest that the window did not answer meanwhile."""
    loop, ticks = QEventLoop(), [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if finished():
            loop.quit()

    timer = QTimer(interval=10)
    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    return ticks[-1] - ticks[0], float(np.diff(ticks).max())


def idle(seconds: float) -> float:
    until = time.monotonic() + seconds
    return wait(lambda: time.monotonic() > until)[1]


def new_project(model: Path, folder: Path, place: Path) -> Project:
    project = Project.create(place)
    cue = project.new_cue("ruler", "per_image")
    for mask in (folder / "masks").rglob("*.png"):
        target = project.masks.folder / cue.id / mask.parent.name / f"{mask.stem}.jpg.png"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(mask, target)
    project.state = project.state.changed(
        model=str(model),
        card=read_card(model.with_suffix(".json")),
        data=str(folder / "images"),
        cues=(cue,),
        settings=Settings(),
        view=project.state.view.changed(step=2, cue=cue.id, image="melanoma/1.jpg"),
    )
    project.save()
    return project


def opened(model: Path, folder: Path, scratch: Path) -> MainWindow:
    os.environ["CUECHECK_HOME"] = str(scratch / "window")
    theme.follow_system(QApplication.instance() or QApplication([]))
    window = MainWindow()
    window.show()
    window.open_project(new_project(model, folder, scratch / "project").folder)
    session = window.workspace.session
    wait(lambda: not session.inputs.obstacle and session.marks.loads)
    return window


def close(window: MainWindow) -> None:
    """Have Qt delete it now. Python's collector may do so on another thread, which crashes."""
    window.close()
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def after_painting(model: Path, folder: Path, scratch: Path) -> None:
    """Paint for two minutes, with every image marked already, and then press Run."""
    window = opened(model, folder, scratch)
    runs = window.workspace.session.runs
    window.workspace.go_to(1)
    canvas, lags, until = window.findChild(Canvas), [], time.monotonic() + 120
    wait(lambda: canvas.active)
    while time.monotonic() < until:
        points = [canvas.to_screen(QPointF(20 + 2 * step, 20)).toPoint() for step in range(40)]
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=points[0])
        for point in points:
            started = time.perf_counter()
            QTest.mouseMove(canvas, point)
            canvas.repaint()
            lags.append(time.perf_counter() - started)
            idle(0.01)
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=points[-1])
        idle(2)
    window.workspace.go_to(2)
    runs.start()
    seconds = wait(
        lambda: any(c.answer == "shortcut" for c in runs.so_far.values()) or runs.failure
    )[0]
    usual, worst = 1000 * np.quantile(lags, [0.5, 0.99])
    print(
        f"After painting, the answer shows in {seconds:.1f} s. The brush took {usual:.0f} ms a "
        f"move, and {worst:.0f} ms for the slowest in a hundred. {runs.failure or ''}",
        flush=True,
    )
    window.workspace.session.close()
    close(window)


def measure(model: Path, folder: Path, scratch: Path) -> None:
    os.environ["CUECHECK_HOME"] = str(scratch / "window")
    launches = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", _LAUNCH], check=True)
        launches.append(time.perf_counter() - started)
    print(f"Launch: {np.median(launches):.1f} s", flush=True)

    window = opened(model, folder, scratch)
    session, runs = window.workspace.session, window.workspace.session.runs

    started = time.perf_counter()
    runs.start()
    stalls = [idle(20)]
    runs.cancel()
    print(f"Cancel: {wait(lambda: session.worker.idle)[0]:.1f} s")
    runs.start()
    stalls.append(idle(20))
    session.worker.process.kill()
    wait(lambda: runs.failure)
    runs.start()
    stalls.append(wait(lambda: not runs.running)[1])
    first = time.perf_counter() - started
    print(f"Whole audit, cancelled once and killed once: {first:.0f} s. {runs.failure or ''}")

    window.workspace.go_to(1)
    canvas = window.findChild(Canvas)
    wait(lambda: canvas.active)
    QTest.mouseClick(canvas, Qt.MouseButton.LeftButton)
    idle(3)
    assert runs.latest.out_of_date
    window.workspace.go_to(2)
    runs.start()
    again, stall = wait(lambda: not runs.running)
    print(f"After repainting one mask: {again:.1f} s ({again / first:.1%}). {runs.failure or ''}")
    print(f"Longest stall: {1000 * max(*stalls, stall):.0f} ms", flush=True)
    close(window)
