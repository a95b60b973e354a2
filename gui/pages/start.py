"""The start screen."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QLabel, QPushButton, QWidget

from audit_engine.base.errors import InputError
from audit_engine.base.files import unused_folder
from audit_engine.models.hub import display_name
from audit_engine.project import places
from audit_engine.project.project import PROJECT_FILE
from audit_engine.report.numbers import clipped
from audit_engine.schema.pack import PACK_SUFFIX
from audit_engine.schema.project import ProjectState
from audit_engine.version import VERSION
from audit_engine.worker.messages import BuildDemo, Failure, OpenPack
from audit_engine.workflows import launcher

from .. import theme
from ..state.background import in_background
from ..state.supervisor import Supervisor
from ..widgets.basic import STRETCH, button, clear, column, frame, holder, label, row, tooltip
from ..widgets.dialogs import choose_file, choose_folder
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice
from ..widgets.self_test_dialog import SelfTestDialog

_RECENT = 5


class StartPage(QWidget):
    chosen = Signal(Path)
    """A project to open, or a vacant folder to start one in."""

    def __init__(self, worker: Supervisor) -> None:
        super().__init__()
        self.job, self._notice = JobPanel(worker), Notice()
        self._recent = column(spacing=4)
        self._launcher = button("Add CueCheck to my applications", self._add_launcher, "link")
        self._launcher.setHidden(launcher.has_launcher())
        logo = QLabel(pixmap=theme.icon("app").pixmap(64, 64))
        name = column(
            label("CueCheck", "hero"),
            label("Has the model learned the disease, or a shortcut?", "lead"),
            spacing=0,
        )
        heading = row(logo, name, spacing=18)
        heading.setStretch(1, 1)
        self._choices = holder(
            row(
                _choice(
                    "See how it works",
                    "Synthetic skin lesions, and two models. One of them reads the ruler.",
                    button("Try the demo", self._demo, "primary"),
                ),
                _choice(
                    "Audit your own model",
                    "You need the model's file and a folder of labelled images.",
                    button("New audit", lambda: self.chosen.emit(places.new_project_folder())),
                ),
                _choice(
                    "Carry on",
                    "A project keeps your painting and results, just as you left them.",
                    button("Open a project…", self._browse),
                ),
                _choice(
                    "From a colleague",
                    "A packed project is one file, with their painting and results.",
                    button("Open a packed one…", self._browse_packs),
                ),
                spacing=14,
            )
        )
        self.job.changed.connect(lambda: self._choices.setEnabled(not self.job.busy))
        intro = label(
            "Paint what you suspect, such as a ruler or a side marker. CueCheck edits it out of "
            "the images, measures what the model does without it, and writes a report. No image "
            "leaves this computer."
        )
        parts = (heading, intro, self._choices, self.job, self._notice, self._recent)
        footer = row(
            label(f"Version {VERSION}. Not a medical device.", "note", wrap=False),
            STRETCH,
            self._launcher,
            button("Self-test…", lambda: SelfTestDialog(self), "link"),
            spacing=18,
        )
        sheet = holder(column(STRETCH, *parts, STRETCH, STRETCH, footer, spacing=18))
        sheet.setFixedWidth(950)
        layout = row()
        layout.addWidget(sheet, 0, Qt.AlignmentFlag.AlignHCenter)
        layout.setContentsMargins(20, 20, 20, 16)
        self.setLayout(layout)
        self.list_projects()

    def list_projects(self) -> None:
        """List the recent ones, in the background: a server that is away is slow to say so."""
        listing = partial(places.recent_projects, _RECENT)
        in_background(self, "recent", listing, self._show_projects, self._notice.fail)

    def _show_projects(self, projects: list[places.Recent]) -> None:
        clear(self._recent)
        if projects:
            self._recent.addWidget(label("Recent projects", "heading"))
        for each in projects:
            name = button(
                clipped(each.folder.name, 30), partial(self.chosen.emit, each.folder), "link"
            )
            name.setToolTip(tooltip(str(each.folder)))
            place = holder(row(name, STRETCH))
            place.setFixedWidth(230)
            about = label(_contents(each.state), "muted", wrap=False)
            when = label(f"{each.changed.day} {each.changed:%b %Y}", "muted", wrap=False)
            self._recent.addLayout(row(place, about, STRETCH, when))

    def _add_launcher(self) -> None:
        try:
            launcher.add_launcher()
        except InputError as error:
            self._notice.fail(Failure.of(error))
        else:
            self._notice.say("neutral", "You can now start CueCheck like any other application.")
            self._launcher.hide()

    def _browse(self) -> None:
        choose_folder(self, "Open a project", self.chosen.emit, places.projects_folder())

    def _browse_packs(self) -> None:
        choose_file(
            self, "Open a packed project", f"Packed projects (*{PACK_SUFFIX})", self.open_pack
        )

    def open_pack(self, pack: Path) -> None:
        """Unpack it as a new project, beside the user's own."""
        self._notice.hide()
        folder = unused_folder(places.projects_folder(), pack.stem.strip(". ") or "Packed project")
        self.job.run(OpenPack(pack, folder), self.chosen.emit, self._notice.fail)

    def _demo(self) -> None:
        folder = places.demo_folder()
        self._notice.hide()
        if (folder / PROJECT_FILE).exists():
            self.chosen.emit(folder)
        else:
            self.job.run(BuildDemo(folder), self.chosen.emit, self._failed)

    def _failed(self, failure: Failure) -> None:
        self._notice.fail(failure, ("Retry", self._demo))


def _contents(state: ProjectState | None) -> str:
    if state is None:
        return "It cannot be read"
    if state.synthetic:
        return "Synthetic skin lesions"
    names = (display_name(Path(path)) for path in (state.model, state.data) if path)
    return ", on ".join(clipped(name, 26) for name in names)


def _choice(title: str, text: str, action: QPushButton) -> QFrame:
    card = frame("card", column(label(title, "heading"), label(text, "muted"), STRETCH, action), 18)
    card.setFixedSize(227, 176)
    return card
