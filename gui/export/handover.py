"""Handing a project over: packing it, and finding its files again on the other computer."""

from pathlib import Path

from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QCheckBox, QWidget

from audit_engine.project.moved_inputs import Found, last_part, missing_inputs
from audit_engine.project.pack import what_identifies
from audit_engine.project.project import Project
from audit_engine.report.numbers import joined, named
from audit_engine.schema.pack import PACK_SUFFIX
from audit_engine.worker.messages import FindInputs, WritePack

from ..state.background import in_background
from ..state.session import Session
from ..widgets.basic import column, label
from ..widgets.dialogs import Dialog, choose_folder, choose_name
from ..widgets.job_panel import JobPanel
from ..widgets.notice import Notice


class Handover(QWidget):
    """A strip above the pages, which is empty until it has something to say."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._checked = session, list[str]()
        self._missing, self._outcome = Notice(), Notice(dismissable=True)
        for notice in (self._missing, self._outcome):
            notice.setProperty("role", "banner")
        self._job = JobPanel(session.worker)
        self._job.setContentsMargins(22, 10, 22, 0)
        self.setLayout(column(self._missing, self._outcome, self._job, spacing=0))
        session.changed.connect(self._look_for_inputs)
        self._look_for_inputs()

    @property
    def busy(self) -> bool:
        return self._job.busy

    def pack(self) -> None:
        def describe() -> None:
            lines = what_identifies(images=images.isChecked())
            listed.setText("\n".join(f"•  {line}" for line in lines))
            dialog.fit_height()

        def choose() -> None:
            name, wanted = session.project.folder.name, (images.isChecked(), model.isChecked())
            choose_name(
                self, "Save the packed project", name + PACK_SUFFIX, lambda out: write(out, *wanted)
            )

        def write(out: Path, with_images: bool, with_model: bool) -> None:
            if session.flush():
                job = WritePack(session.project.folder, session.state, out, with_images, with_model)
                self._outcome.hide()
                self._job.run(job, written, self._outcome.fail)

        def written(out: Path) -> None:
            size = QLocale().formattedDataSize(
                out.stat().st_size, 1, QLocale.DataSizeFormat.DataSizeSIFormat
            )
            advice = "It can identify patients, so send it only as your hospital allows."
            self._outcome.say("neutral", f"Packed as {out} ({size})", advice)

        session, listed = self._session, label()
        images = QCheckBox("Include the images, and the pictures of them in the results")
        model = QCheckBox("Include the model, if you may pass it on")
        dialog = Dialog(self, "Pack for a colleague")
        dialog.setMinimumWidth(640)
        dialog.accepted.connect(choose)
        images.toggled.connect(describe)
        describe()
        text = (
            "One file holds your painting, every result and your notes. If your colleague has "
            "their own copy of the images and the model, CueCheck finds those by their content."
        )
        heading = label("What in it can identify a patient", "strong")
        dialog.present(
            label(text),
            *([images] if session.state.closed else [images, model]),
            heading,
            listed,
            confirm="Save…",
        )

    def _look_for_inputs(self) -> None:
        """Check off the window's thread, since a network drive may be slow to answer."""
        project = self._session.project
        if (paths := list(project.inputs())) != self._checked:
            self._checked, now = paths, Project(project.folder, project.state)
            in_background(
                self, "files", lambda: missing_inputs(now), self._offer, self._outcome.fail
            )

    def _offer(self, missing: list[str]) -> None:
        names = joined([named(last_part(path)) for path in missing])
        verb = "are" if missing[1:] else "is"
        self._missing.say(
            "caution",
            f"Your painting and results are all here, but {names} {verb} not.",
            "Choose a folder to search, such as Documents or a drive.",
            (
                "Find them…",
                lambda: choose_folder(self, "Choose where to look", self._find, Path.home()),
            ),
        )
        self._missing.setVisible(bool(missing))

    def _find(self, place: Path) -> None:
        def found(outcome: Found) -> None:
            self._outcome.say("neutral" if outcome.complete else "caution", " ".join(outcome.notes))
            session.inputs.follow_move(outcome.paths)

        session = self._session
        self._outcome.hide()
        self._job.run(
            FindInputs(session.project.folder, session.state, place), found, self._outcome.fail
        )
