import json
import os
import shutil
from pathlib import Path

import pytest

from audit_engine import AuditResult, InputError
from audit_engine.base.files import write_atomically
from audit_engine.project.mask_folder import MaskKey
from audit_engine.project.project import Project
from audit_engine.report.pdf import render_pdf
from audit_engine.schema.predictions import read_predictions
from audit_engine.workflows.project import add_run

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def is_within(old, new):
    """Every value that was saved is still there. Later releases may add to it."""
    if isinstance(old, dict):
        return all(is_within(value, new[key]) for key, value in old.items() if key != "format")
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.fixture
def released(tmp_path):
    """Saved by version 0.1.0. Never regenerate it: add a new fixture for a new format."""
    return Project.open(shutil.copytree(FORMAT_1, tmp_path / "moved"))


def test_a_format_1_project_opens_whole(released):
    saved = json.loads((FORMAT_1 / "project.json").read_bytes())
    assert is_within(saved, released.state.model_dump(mode="json"))
    masks = released.masks.summaries()
    assert sum(key.cue == "ruler-1" and mask.marked for key, mask in masks.items()) == 9
    assert masks[MaskKey("corner-1", "region")].marked
    assert released.is_current(released.runs()[0], masks)


def test_a_format_1_result_opens_whole_and_prints(released):
    (run,) = released.runs()
    result = AuditResult.load(run)
    assert is_within(json.loads((run / "audit.json").read_bytes()), result.model_dump(mode="json"))
    assert sum("baseline" in row.counts_in for row in read_predictions(run)) == 20
    assert render_pdf(result, run).startswith(b"%PDF")


def test_a_format_1_project_audits_as_it_did(released):
    new, old = (
        AuditResult.load(add_run(released, trusted=False)),
        AuditResult.load(released.runs()[0]),
    )
    assert new.baseline.confusion == old.baseline.confusion
    assert [cue.marked for cue in new.cues] == [9, 20]
    assert new.cues[0].verdict == "relies"
    assert len(released.runs()) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("{}", "not a CueCheck project"),
        ('{"format": 99}', "newer CueCheck"),
        ('{"format": 1, "cues": [{"id": "../x"}]}', "cannot be used"),
    ],
)
def test_an_unreadable_project_is_reported_and_left_alone(tmp_path, content, message):
    (tmp_path / "project.json").write_text(content)
    with pytest.raises(InputError, match=message):
        Project.open(tmp_path)
    assert (tmp_path / "project.json").read_text() == content


def test_there_is_one_writer_at_a_time(tmp_path):
    first, second = Project.create(tmp_path), Project.open(tmp_path)
    first.lock()
    with pytest.raises(InputError, match="another CueCheck window"):
        second.lock()
    first.unlock()
    second.lock()


def test_a_new_cue_never_inherits_a_deleted_cues_masks(released):
    released.state = released.state.changed(cues=())
    assert released.new_cue("Ruler", "per_image").id == "ruler-2"


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "mask").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="no space left"):
        write_atomically(tmp_path / "mask", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
