"""The help that the window shows: a few lines for each page, and the sheet of keys."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from .widgets.basic import STRETCH, column, label, row
from .widgets.dialogs import Dialog

PAGES = {
    "Set up": (
        "Choose the model's file, and a folder of images that it was not trained on. Each "
        "diagnosis needs a subfolder of its own, or else a row in a spreadsheet. If the first look "
        "is far worse than you expect, the model's description is probably wrong: edit it."
    ),
    "Mark": (
        "A cue is anything that the model might read instead of the disease, such as a ruler. "
        "Paint over all of it, loosely, and press N where it is absent. Ten painted images can "
        "expose a strong shortcut. Find more like this then marks the rest, and you check them a "
        "page at a time. Keep the model's opinion hidden, and the verdict will count."
    ),
    "Audit": (
        "CueCheck takes each cue out of the images that have it, and puts it into those that do "
        "not. It makes the same edit where there is no cue, called a sham, and counts only the "
        "difference. The usual options suit most audits. A cancelled audit resumes where it was."
    ),
    "Results": (
        "Pages 1 and 2 are the brief for your committee. Click a blue figure for its "
        "images. In the details, sensitivity is the share of the ill that the model finds, "
        "specificity the share of the well that it clears, and balanced accuracy their mean. AUC "
        "runs from 0.5 for guessing to 1. No result ever says that a model is safe."
    ),
    "Fix a shortcut": (
        "A model takes a shortcut because its training images offered one, so better images are "
        "the real cure. A repair shows what the model can do without the shortcut. Expect its "
        "accuracy to fall: the lower number is the honest one."
    ),
    "Compare models": (
        "Add each rival's file, and all are audited on the same images and cues. The most accurate "
        "model is often the one that leans most on a shortcut, so CueCheck prefers the one whose "
        "worst result is best."
    ),
}
KEYS = {
    "Painting": {
        "B, E, R": "Brush, eraser, rectangle",
        "P": "Polygon. Enter closes it.",
        "W": "Wand: adds what is alike",
        "[ and ]": "Smaller or larger brush",
        "G, S": "Grow or shrink the paint",
        "C": "Copy it to the next image",
        "Ctrl+Z, Ctrl+Y": "Undo, redo",
    },
    "Going through the images": {
        "A, D": "Previous or next image",
        "N": "Not in this image",
        "Y": "Accept the proposal",
        "U": "Next image not yet reviewed",
        "Enter": "Accept a page of proposals",
    },
    "Looking": {
        "Wheel, +, -": "Zoom",
        "F": "Fit to the window",
        "Space and drag": "Move the image",
        "Right-drag, 0": "Window and level, reset",
        "Hold X": "Flip the model's what-if",
        "V": "Hide or show the paint",
    },
    "Anywhere": {"Ctrl+1 to Ctrl+4": "Go to a step", "F1": "Help for this page"},
}


def show_keys(parent: QWidget) -> None:
    sides = [column(spacing=6), column(spacing=6)]
    for at, (title, keys) in enumerate(KEYS.items()):
        grid = QGridLayout()
        grid.setSpacing(6)
        grid.setColumnMinimumWidth(0, 150)
        grid.setColumnStretch(1, 1)
        for line, (key, action) in enumerate(keys.items()):
            grid.addWidget(label(key, "key", wrap=False), line, 0, Qt.AlignmentFlag.AlignLeft)
            grid.addWidget(label(action, wrap=False), line, 1)
        side = sides[at not in (0, len(KEYS) - 1)]
        side.addWidget(label(title, "heading"))
        side.addLayout(grid)
        side.addSpacing(8)
    dialog = Dialog(parent, "Keys")
    dialog.setMinimumWidth(780)
    both = row(*(column(side, STRETCH) for side in sides), spacing=32)
    dialog.present(both, confirm="Close", cancel=None)
