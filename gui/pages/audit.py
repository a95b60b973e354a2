"""Step 3: one button, with good defaults."""

from collections.abc import Iterator

from audit_engine.project.review_pages import failed_check
from audit_engine.report.numbers import counted, joined, named
from audit_engine.schema.project import CueEntry
from audit_engine.stats.limits import FEWEST_FOR_EQUIVALENCE, FEWEST_FOR_RELIANCE

from ..state.session import Session
from ..widgets.basic import STRETCH, button, clear, column, frame, holder, label, row, scrolling
from ..widgets.notice import Notice
from ..widgets.progress_panel import ProgressPanel
from .audit_closed import ClosedSteps
from .audit_criteria import CriteriaPanel
from .audit_options import Options
from .audit_so_far import SoFar
from .page import MARK, SET_UP, Page


class AuditPage(Page):
    title = "Audit"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._plan = column(spacing=8)
        self._notice = Notice()
        self._run = button("Run the audit", self._start, "primary")
        self._run.setMinimumSize(190, 42)
        self._so_far = SoFar(session)
        self._progress = ProgressPanel(session.runs.cancel)
        self._closed = ClosedSteps(session, self._begin)
        self._options, self._criteria = Options(session), CriteriaPanel(session)
        self._toggle = button("Show options", self._toggle_options, "link")
        self._options.hide()
        session.runs.started.connect(self._progress.begin)
        session.runs.progressed.connect(self._progress.advance)
        heading = label("What will be tested", "heading")
        self._planned = holder(column(heading, self._plan, spacing=12))
        parts = (
            self._planned,
            self._notice,
            row(self._run, STRETCH),
            self._closed,
            self._progress,
            self._so_far,
        )
        card = frame("card", column(*parts, spacing=12), 18)
        body = column(
            self._criteria, card, row(self._toggle, STRETCH), self._options, STRETCH, spacing=12
        )
        self.lay_out(label("Audit", "title"), scrolling(body))

    def status(self) -> tuple[str, bool]:
        runs = self.session.runs
        if runs.running:
            return "Running…", False
        if runs.failure:
            return "It did not finish", False
        if runs.latest.folder:
            return ("Run it again", False) if runs.latest.out_of_date else ("Done", True)
        return "Finish Set up first" if self.session.inputs.obstacle else "Ready to run", False

    def refresh(self) -> None:
        session = self.session
        obstacle, running = session.inputs.obstacle, session.runs.running
        closed = session.state.closed
        cues = [cue for cue in session.state.cues if cue.kind != "anatomy"]
        clear(self._plan)
        for cue in cues:
            title, advice = self._describe(cue)
            self._plan.addLayout(column(label(title, "strong"), label(advice, "muted"), spacing=1))
        if not cues:
            maps = "" if closed else ", and maps of where it looks"
            self._plan.addWidget(label(f"The model's accuracy{maps}.", "muted"))
        for title, advice in self._beyond_cues():
            self._plan.addLayout(column(label(title, "strong"), label(advice, "muted"), spacing=1))

        if obstacle.endswith("…"):
            self._notice.say("neutral", obstacle, "The audit can start in a moment.")
        elif obstacle:
            back = ("Go to Set up", lambda: self.go_to.emit(SET_UP))
            self._notice.say("caution", "Set up is not finished.", f"{obstacle}.", back)
        elif session.runs.failure:
            self._notice.fail(session.runs.failure, None if closed else ("Retry", self._start))
        elif not cues:
            mark = ("Mark a cue", lambda: self.go_to.emit(MARK))
            self._notice.say("caution", "No cue is marked, so no region will be tested.", "", mark)
        else:
            self._notice.hide()
        self._run.setVisible(not running and not closed)
        self._closed.setVisible(not running and closed)
        self._closed.setEnabled(not obstacle)
        self._closed.refresh()
        self._run.setEnabled(not obstacle)
        self._progress.setVisible(running)
        self._so_far.setVisible(running and not closed)
        self._so_far.refresh()
        self._criteria.setVisible(not running)
        self._planned.setVisible(not running or closed)
        self._options.setEnabled(not running)
        self._options.refresh()
        self._criteria.refresh()

    def _start(self) -> None:
        self._begin()
        self.session.runs.start()

    def _begin(self) -> None:
        self._options.commit()
        self._criteria.commit()
        self.setFocus()  # The button is about to go, and must not pass Enter on to Cancel.

    def _toggle_options(self) -> None:
        self._options.setVisible(self._options.isHidden())
        self._toggle.setText("Show options" if self._options.isHidden() else "Hide options")

    def _beyond_cues(self) -> Iterator[tuple[str, str]]:
        state = self.session.state
        if names := [named(entry.name) for entry in state.external]:
            yield f"Images from elsewhere: {joined(names)}", "They will be compared with your own."
        if any(cue.kind == "anatomy" for cue in state.cues):
            yield "The anatomy that you outlined", "It tells a mark from the lesion under it."
        if "data" in state.settings.steps:
            yield (
                "What cannot be painted",
                "Colour, light and sharpness; subgroups; duplicates; and whether the hospital or "
                "the files give the label away.",
            )

    def _describe(self, cue: CueEntry) -> tuple[str, str]:
        images = self.session.inputs.position
        counts = self.session.marks.counts(cue, images)
        marked, free = counts["marked"], counts["free"]
        if not marked and not counts["proposed"]:
            return f"{named(cue.name)} is not painted yet", "It will not be tested."
        if cue.kind == "fixed":
            title = f"{named(cue.name)}, the same region in every image"
            return title, "It will be swapped between classes, and within a class as a control."
        title = f"{named(cue.name)}, marked on {counted(marked, 'image')} and absent from {free:,}"
        advice = "It will be taken out where it is, and put in where it is not."
        if marked + counts["proposed"] < FEWEST_FOR_RELIANCE:
            advice = (
                f"A verdict needs at least {FEWEST_FOR_RELIANCE} marked patients, and 10 is better."
            )
        elif marked + counts["proposed"] < FEWEST_FOR_EQUIVALENCE:
            advice += " This many can reveal a strong shortcut. Ruling one out can take hundreds."
        masks, proposed = self.session.marks.of(cue), counts["proposed"]
        if proposed and failed_check(masks):
            title += f", with {counted(proposed, 'proposal')} unchecked"
            advice += " The proposals are used too, but the verdict may then be only a lead."
        elif proposed:
            advice += (
                f" CueCheck's marking of {proposed:,} more passed your check, and is used too."
            )
        if unreviewed := len(images) - marked - free - proposed:
            advice += f" Left out, as nobody has marked them: {counted(unreviewed, 'image')}."
        blind = sum(bool(mask.marked) and mask.origin.kind == "queue" for mask in masks.values())
        if unreviewed and not proposed and blind < FEWEST_FOR_RELIANCE <= marked:
            advice += " The verdict is only a lead until more are marked with the model hidden."
        return title, advice
