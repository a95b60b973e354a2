"""A large audit in the real window: prepared while idle, shown as it forms, stopped and kept."""

import pytest
from audit_engine.gui.pages.audit_so_far import IntervalBar
from audit_engine.gui.state.supervisor import Ticket
from audit_engine.gui.widgets.progress_panel import Pace

from audit_engine import AuditResult, Settings
from audit_engine.models.predictor import Predictor
from audit_engine.workflows.project import add_run
from tests.analyses.test_review import painted_project
from tests.scenes import Reader, make_scene


def test_the_time_left_ignores_a_leap_over_what_was_cached():
    pace = Pace()
    said = [pace.time_left(done, now) for now, done in enumerate([0, 0.06, 0.5])]
    said += [pace.time_left(0.5 + step / 1000, 2 + step) for step in range(1, 500)]
    assert set(said[:40]) == {""}
    assert [said[at] for at in (220, 460, 490)] == [
        "3 to 10 minutes left",
        "Under 2 minutes left",
        "Under a minute left",
    ]


def test_an_answer_shows_before_the_end_and_stopping_keeps_it(user, tmp_path):
    project = painted_project(tmp_path, make_scene(tmp_path, count=1100), Reader(cue=8))
    project.state = project.state.changed(settings=Settings(cache=False))
    project.save()
    user.window.open_project(project.folder)
    user.click("I trust it")
    user.sees("Ready, 1,100 images")
    user.click("Audit")
    user.click("Run the audit")
    user.sees("“square”: relies on it, so far")
    assert user.wait(lambda: user.visible(IntervalBar))[0].effect.low > 0.05
    user.click("Stop and keep the result")
    user.sees("What to do")
    user.sees("Stopped early")
    result = AuditResult.load(user.session.runs.latest.folder)
    assert (result.cues[0].answer, result.attribution) == ("shortcut", None)
    assert "attribution" in result.stopped.left_out


def test_the_untouched_images_are_scored_before_run_is_pressed(user, tmp_path, monkeypatch):
    project = painted_project(tmp_path, make_scene(tmp_path, count=20), Reader())
    user.window.open_project(project.folder)
    user.click("I trust it")
    user.sees("Ready, 20 images")
    worker, heard = user.session.worker, []
    job = user.session.runs._preparing.job
    worker.submit(Ticket(job, heard.append, heard.append, urgency="idle"))
    assert user.wait(lambda: heard) == [True]

    monkeypatch.setattr(Predictor, "predict", lambda *_: pytest.fail("The model was run."))
    project.state = project.state.changed(settings=Settings(steps=()))
    assert AuditResult.load(add_run(project, trusted=True)).baseline.images == 20
