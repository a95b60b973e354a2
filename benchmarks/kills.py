"""python -m benchmarks.kills: kill the window while it is painted in, and look for lost strokes."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from audit_engine.project.mask_folder import MaskKey
from audit_engine.project.project import Project

_SIDE, _CELL, _IMAGES = 1500, 100, 12


def paint_for_ever(folder: Path, seed: int) -> None:
    """Each stroke goes to a spot not yet painted, which is printed once the button is released."""
    from audit_engine.gui.editor.canvas import Canvas
    from audit_engine.gui.state.session import Session
    from audit_engine.gui.state.supervisor import Supervisor
    from audit_engine.gui.workspace import Workspace
    from PySide6.QtCore import QPointF, Qt
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    app, project, chance = QApplication([]), Project.open(folder), random.Random(seed)
    project.lock()
    session = Session(project, Supervisor(app), app)
    window = Workspace(session, app.quit)
    window.show()
    window.activateWindow()
    canvas = window.findChild(Canvas)
    canvas.brush = 0.02
    while True:
        app.processEvents()
        x, y = (_CELL * chance.randrange(1, _SIDE // _CELL) for _ in "xy")
        if canvas.active is None or canvas.active.mask()[y, x]:
            continue
        points = [canvas.to_screen(QPointF(x + step, y)).toPoint() for step in range(-15, 1, 3)]
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=points[0])
        for point in points:
            QTest.mouseMove(canvas, point)
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=points[-1])
        print(session.state.view.image, x, y, flush=True)
        QTest.keyClick(canvas, chance.choice("adq"))


def new_project(root: Path) -> Project:
    for at in range(_IMAGES):
        (root / "images" / "ab"[at % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((_SIDE, _SIDE), 90, np.uint8)).save(
            root / "images" / "ab"[at % 2] / f"{at}.png"
        )
    project = Project.create(root / "project")
    cues, view = (project.new_cue("cue", "per_image"),), project.state.view.changed(step=1)
    project.state = project.state.changed(data=str(root / "images"), cues=cues, view=view)
    project.save()
    return project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--paint", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.paint:
        paint_for_ever(Path(options.paint[0]), int(options.paint[1]))
    with tempfile.TemporaryDirectory() as root:
        folder, strokes, lost = new_project(Path(root)).folder, [], set()
        for kill in range(options.kills):
            command = [sys.executable, "-m", "benchmarks.kills", "--paint", str(folder), str(kill)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as window:
                first = window.stdout.readline()
                if not first:
                    sys.exit("The project did not open.")
                time.sleep(random.Random(kill).uniform(0, 0.4))
                window.kill()
                strokes += [line.split() for line in (first, *window.stdout) if line.endswith("\n")]
            store = Project.open(folder).masks
            masks = {key: store.decoded(key, store.read(key)) for key in store.summaries()}
            for at, (image, x, y) in enumerate(strokes):
                key = MaskKey("cue-1", image)
                if key not in masks or not masks[key][int(y), int(x)]:
                    lost.add(at)
    print(f"{options.kills} kills, {len(strokes):,} finished strokes, {len(lost)} lost.")
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()
