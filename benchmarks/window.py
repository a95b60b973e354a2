"""python -m benchmarks.window IMAGES: how quickly the Mark step answers. It needs a display."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torchvision
from audit_engine.gui import theme
from audit_engine.gui.editor.browse import BrowseDialog
from audit_engine.gui.editor.canvas import Canvas
from audit_engine.gui.main_window import MainWindow
from audit_engine.gui.widgets.job_panel import JobPanel
from audit_engine.gui.widgets.thumbnails import Thumbnails
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox, QLabel

from audit_engine import ModelCard
from audit_engine.data.scan import list_images
from audit_engine.project.project import Project

LEFT = Qt.MouseButton.LeftButton
_COPIES, _ARCHIVE = 3, 100_000


def new_project(root: Path, images: Path) -> Project:
    for at, name in enumerate(list_images(images).names * _COPIES):
        (root / "images" / "ab"[at % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(images / name, root / "images" / "ab"[at % 2] / f"{at}{Path(name).suffix}")
    torch.save(torchvision.models.resnet18(num_classes=2).state_dict(), root / "model.pt")
    spec = {"size": (224, 224), "mean": 0.45, "std": 0.22}
    project = Project.create(root / "project")
    project.state = project.state.changed(
        model=str(root / "model.pt"),
        card=ModelCard(architecture="resnet18", classes=("a", "b"), input=spec),
        data=str(root / "images"),
        cues=(project.new_cue("cue", "per_image"),),
        view=project.state.view.changed(step=1),
    )
    project.save()
    return project


def timed(action: Callable[[], object], finished: Callable[[], object] = lambda: True) -> float:
    """Milliseconds until it has finished and been drawn."""
    started = time.perf_counter()
    action()
    while not finished():
        QApplication.processEvents()
        time.sleep(0.001)
    QApplication.processEvents()
    return 1000 * (time.perf_counter() - started)


def idle(seconds: float) -> None:
    until = time.monotonic() + seconds
    timed(lambda: None, lambda: time.monotonic() > until)


def measure(window: MainWindow) -> dict[str, list[float]]:
    def says(text: str) -> bool:
        return any(text in each.text() and each.isVisible() for each in labels)

    canvas, session, labels = (
        window.findChild(Canvas),
        window.workspace.session,
        window.findChildren(QLabel),
    )
    times: dict[str, list[float]] = {
        name: [] for name in ("Brush feedback", "What-if", "Next image")
    }
    next(b for b in window.findChildren(QCheckBox) if "opinion" in b.text()).setChecked(True)
    for _ in range(len(session.inputs.position) - 1):
        timed(lambda: None, lambda: says("Model: a") or says("Model: b"))
        idle(1)  # A person looks before painting.
        points = [canvas.rect().center() + QPoint(8 * step - 200, 150) for step in range(50)]
        QTest.mousePress(canvas, LEFT, pos=points[0])
        times["Brush feedback"] += [timed(lambda p=p: QTest.mouseMove(canvas, p)) for p in points]
        release = timed(
            lambda p=points[-1]: QTest.mouseRelease(canvas, LEFT, pos=p), lambda: says("Without it")
        )
        times["What-if"].append(release)
        shown = canvas.image
        times["Next image"].append(
            timed(
                lambda: QTest.keyClick(canvas, "d"),
                lambda s=shown: canvas.active and canvas.image is not s,
            )
        )
    dataset = session.inputs.images
    archive = replace(dataset, cases=dataset.cases * (_ARCHIVE // len(dataset) + 1))
    times["Opening 100,000 thumbnails"] = [
        timed(lambda: BrowseDialog(canvas, session, archive, JobPanel(session.worker), print))
    ]
    bar = QApplication.activeModalWidget().findChild(Thumbnails).verticalScrollBar()
    places = np.linspace(0, bar.maximum(), 100).astype(int).tolist()
    times["Scrolling them"] = [timed(lambda at=at: bar.setValue(at)) for at in places]
    QApplication.activeModalWidget().reject()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the Mark step, with a ResNet-18.")
    parser.add_argument("images", type=Path)
    options = parser.parse_args()
    theme.follow_system(QApplication([]))
    with tempfile.TemporaryDirectory() as root:
        window = MainWindow()
        window.show()
        window.open_project(new_project(Path(root), options.images).folder)
        timed(window.activateWindow, lambda: not window.workspace.session.inputs.obstacle)
        times = measure(window)
        window.close()
    print("| Milliseconds | Median | 95th percentile | Worst |\n| --- | --- | --- | --- |")
    for name, values in times.items():
        print(
            f"| {name} | "
            + " | ".join(f"{v:.0f}" for v in np.percentile(values, [50, 95, 100]))
            + " |"
        )


if __name__ == "__main__":
    main()
