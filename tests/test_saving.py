"""No result is lost, and no file is replaced that CueCheck did not write."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from audit_engine import AuditResult, InputError, Repair, Settings, audit, repair_model
from audit_engine.base import files
from audit_engine.base.saving import ResultKind, SaveError, new_result
from audit_engine.project.project import Project
from audit_engine.workflows.project import add_run
from tests.released.test_releases import FIXTURES

FIXTURE = FIXTURES / "release-0.4.0"
RUN, COMPARISON, REPAIR = (
    f"project/{kind}/0001_2026-12-26" for kind in ("runs", "comparisons", "repairs")
)
KIND = ResultKind("test", "result.json", lambda _folder: ())
OLD = {"pictures/a.jpg": b"old a", "stale/b.csv": b"old b", "result.json": b"old"}
NEW = {"pictures/a.jpg": b"new a", "more/c.csv": b"new c", "result.json": b"new"}
OWN = {"notes.txt": b"mine", "pictures/holiday.jpg": b"mine too"}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(files, "RENAME_PAUSES", (0, 0))


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(FIXTURE, tmp_path / "study"))
    return folder


def contents(folder, *, hidden=False):
    found = {p.relative_to(folder).as_posix(): p for p in Path(folder).rglob("*") if p.is_file()}
    return {name: path.read_bytes() for name, path in found.items() if hidden or name[0] != "."}


def put(folder, own):
    for name, content in own.items():
        files.write_atomically(Path(folder, name), content)


def save(folder, result):
    with new_result(folder, KIND) as draft:
        for name, content in result.items():
            draft.write(name, content)


def break_disk(patch, operation, first, *, lasting):
    """Fail the `first` write or rename, and if `lasting` all later ones. Returns the failures."""
    count, failures = itertools.count(), []
    stuck = set()

    def failing(real, error):
        def call(subject, *rest, **options):
            number = next(count)
            if number == first or (lasting and number > first) or subject in stuck:
                if operation == "rename":  # As for a file that Excel holds open.
                    stuck.add(subject)
                failures.append(subject)
                raise error
            return real(subject, *rest, **options)

        return call

    if operation == "write":
        patch.setattr(os, "fsync", failing(os.fsync, OSError(errno.ENOSPC, "No space left")))
    else:
        for name in ("rename", "replace"):
            refusal = PermissionError(errno.EACCES, "Permission denied")
            patch.setattr(os, name, failing(getattr(os, name), refusal))
    return failures


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("operation", ["write", "rename"])
def test_each_write_and_rename_may_fail_and_neither_result_is_lost(tmp_path, operation, lasting):
    errors = 0
    for first in itertools.count():
        save(out := tmp_path / f"out{first}", OLD)
        put(out, OWN)
        before, error = contents(out, hidden=True), None
        with pytest.MonkeyPatch.context() as patch:
            failures = break_disk(patch, operation, first, lasting=lasting)
            try:
                save(out, NEW)
            except SaveError as raised:
                error = raised
        if error:
            errors += 1
            assert contents(out, hidden=True).items() >= before.items()
            assert contents(out) == OLD | OWN
            if error.kept_in:
                assert str(error.kept_in) in error.cause
                assert contents(error.kept_in) == NEW
            assert contents(error.unsaved.save(tmp_path / f"elsewhere{first}")) == NEW
            save(out, NEW)
        assert contents(out) == NEW | OWN
        assert sorted(path.name for path in out.glob("[.s]*")) == [".cuecheck-test.json"]
        if not failures:
            break
    assert errors >= (2 if os.name == "nt" else 3)  # Windows has no folder to sync.


def test_a_rename_that_is_refused_for_a_moment_is_tried_again(tmp_path, monkeypatch):
    calls, replace = itertools.count(1), os.replace

    def held(source, target):
        if next(calls) % 3:
            raise PermissionError(errno.EACCES, "In use")
        replace(source, target)

    save(tmp_path, OLD)
    monkeypatch.setattr(os, "replace", held)
    save(tmp_path, NEW)
    files.write_atomically(tmp_path / "mask.png", b"stroke")
    assert contents(tmp_path) == NEW | {"mask.png": b"stroke"}


def test_a_process_that_is_killed_at_each_rename_loses_neither_result(tmp_path, home):
    code = f"""
import itertools, os, pathlib, sys
from audit_engine.base.saving import ResultKind, new_result
count, replace = itertools.count(), os.replace
os.replace = lambda *names: os._exit(9) if next(count) == int(sys.argv[2]) else replace(*names)
with new_result(pathlib.Path(sys.argv[1]), ResultKind("test", "result.json", list)) as draft:
    for name, content in {NEW!r}.items():
        draft.write(name, content)
"""
    for step in itertools.count():
        save(out := tmp_path / str(step), OLD)
        if subprocess.run([sys.executable, "-c", code, out, str(step)]).returncode == 0:
            break
        # The last file never stands beside a mixture.
        assert "result.json" not in contents(out) or contents(out) == OLD
        with pytest.raises(KeyboardInterrupt), new_result(out, KIND):
            raise KeyboardInterrupt
        assert contents(out) == OLD
        (kept,) = (home / "unsaved").iterdir()
        assert contents(kept) == NEW
        shutil.rmtree(kept)
    assert (step, contents(out)) == (8, NEW)


def test_opening_a_result_undoes_a_save_that_was_cut_off(study):
    before, draft = contents("deep-audit"), Path("deep-audit/.cuecheck-draft-0")
    put(draft, {"journal.json": b'{"audit.json": null}', "new/audit.json": b"{}"})
    (draft / "old").mkdir()
    Path("deep-audit/audit.json").replace(draft / "old/audit.json")
    assert AuditResult.load("deep-audit").version == "0.4.0"
    assert contents("deep-audit", hidden=True) == before


def test_a_list_of_checksums_cannot_remove_a_file_outside_its_folder(tmp_path):
    put(tmp_path, {"thesis.txt": b"mine", "out/.cuecheck-test.json": b'{"../thesis.txt": null}'})
    save(tmp_path / "out", NEW)
    assert (tmp_path / "thesis.txt").exists()


MODEL, OTHER = "project/models/a.safetensors", "project/models/b.safetensors"
FEW = ("--data", "few", "--cue", "ruler=few-masks")
AUDITED = ("--data", "project/images", "--labels", "project/labels.csv")
TRAINING = ("project/training", "ruler=project/training-masks")
COMMANDS = {
    "audit": ("audit", "--model", MODEL, *FEW, "--only", "ablation,report"),
    "compare": ("compare", "--model", MODEL, "--model", OTHER, *FEW, "--only", "report"),
    "tables": ("compare", "--predictions", f"{RUN}/predictions.csv"),
    "repair": (
        *("repair", "--model", MODEL, *AUDITED, "--method", "plain", "--only", "report"),
        *("--train", TRAINING[0], "--train-cue", TRAINING[1]),
    ),
    "fix-data": ("fix-data", "--data", TRAINING[0], "--cue", TRAINING[1]),
    "report": ("report", "export-audit"),
    "suggest": ("suggest", *FEW),
    "export-edits": ("export-edits", *FEW),
    "import-scores": ("import-scores", "export", "--scores", "export-scores.csv"),
}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("audit", name) for name in ("audit.json", "predictions.csv", "inputs.json")),
        *(("audit", name) for name in ("attributes.csv", "report.pdf", "case-key.csv")),
        ("audit", "pictures/cue1-example1-before.jpg"),
        ("compare", "report.pdf"),
        ("compare", "1-a/predictions.csv"),
        ("tables", "comparison.json"),
        ("repair", "repaired-model.safetensors"),
        ("repair", "before/predictions.csv"),
        ("fix-data", "weights.csv"),
        ("report", "report.pdf"),
        ("suggest", "scores.csv"),
        ("export-edits", "settings.json"),
        ("import-scores", "predictions.csv"),
    ],
)
def test_no_command_replaces_a_file_of_the_users(study, cuecheck, command, name):
    put("out", {name: b"mine"})
    code, _, errors = cuecheck(*COMMANDS[command], "--out", "out")
    assert (code, contents("out", hidden=True)) == (2, {name: b"mine"})
    assert f"already holds {name}" in errors


@pytest.mark.parametrize(
    ("command", "other"),
    [("report", RUN), ("tables", RUN), ("audit", "export"), ("audit", "data-fix")],
)
def test_no_command_replaces_a_file_of_another_result(study, cuecheck, command, other):
    before = contents(other, hidden=True)
    assert cuecheck(*COMMANDS[command], "--out", other)[0] == 2
    assert contents(other, hidden=True) == before


@pytest.mark.parametrize(
    ("command", "earlier"),
    [("audit", RUN), ("compare", COMPARISON), ("repair", REPAIR), ("fix-data", "data-fix")],
)
def test_a_result_of_0_4_is_replaced_by_its_own_kind_and_leaves_nothing_stale(
    study, cuecheck, command, earlier
):
    Path(earlier, "inputs.sha256").unlink(missing_ok=True)
    put(earlier, OWN)
    for out in (earlier, "fresh", "fresh"):
        assert cuecheck(*COMMANDS[command], "--out", out)[0] == 0
    assert contents(earlier).keys() == contents("fresh").keys() | OWN.keys()


def test_a_file_that_was_edited_or_is_an_input_is_no_longer_replaced(study, cuecheck):
    command = ("audit", "--model", MODEL, *AUDITED[:2], "--only", "baseline", "--out", "out")
    assert cuecheck(*command, *AUDITED[2:])[0] == 0
    code, _, errors = cuecheck(
        *command, "--labels", "out/predictions.csv", "--label-column", "label"
    )
    assert (code, "one of the inputs" in errors) == (2, True)
    put("out", {"predictions.csv": b"with my own column"})
    code, _, errors = cuecheck(*command, *AUDITED[2:])
    assert (code, "has been edited since" in errors) == (2, True)


def test_a_report_in_its_audits_folder_goes_with_that_audit(study, cuecheck):
    assert cuecheck(*COMMANDS["audit"], "--out", "out")[0] == 0
    before = contents("out")
    assert cuecheck("report", "out", "--out", "out", "--auditor", "Audit team")[0] == 0
    now = contents("out")
    assert [name for name in before if now[name] != before[name]] == ["report.pdf"]
    assert any(name.startswith("tables/") for name in now)
    assert cuecheck(*COMMANDS["audit"], "--out", "out")[0] == 0
    assert contents("out").keys() == before.keys()


def test_a_copy_of_the_training_images_outlasts_a_later_plan(study, cuecheck):
    assert cuecheck(*COMMANDS["fix-data"], "--copy", "removed", "--out", "out")[0] == 0
    before = contents("out").keys()
    assert cuecheck(*COMMANDS["fix-data"], "--out", "out")[0] == 0
    assert contents("out").keys() == before


@pytest.mark.parametrize("operation", ["write", "rename"])
def test_each_step_of_a_real_audits_save_may_fail(study, cuecheck, home, operation):
    command = ("audit", "--model", MODEL, *AUDITED, "--only", "baseline", "--out", "out")
    assert cuecheck(*command, "--title", "old")[0] == 0
    before = contents("out", hidden=True)
    for first in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            failures = break_disk(patch, operation, first, lasting=operation == "rename")
            code, _, errors = cuecheck(*command, "--title", "new")
        if code:
            assert contents("out", hidden=True) == before
            kept = errors.partition("is kept in ")[2].partition(".\n")[0]
            assert AuditResult.load(kept).settings.title == "new"
            assert contents(kept).keys() == contents("out").keys()
        else:
            assert AuditResult.load("out").settings.title == "new"
            shutil.rmtree("out")
            put("out", before)
        if not failures:
            break
    assert first > 5


def test_a_result_that_no_disk_would_take_is_offered_another_folder(study, cuecheck, monkeypatch):
    patch = pytest.MonkeyPatch()
    break_disk(patch, "write", 0, lasting=True)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _prompt: patch.undo() or "stick")
    try:
        assert cuecheck(*COMMANDS["import-scores"], "--out", "out")[0] == 2
    finally:
        patch.undo()
    saved, expected = (AuditResult.load(folder).cues[0] for folder in ("stick", "export-audit"))
    assert saved.verdict == expected.verdict
    assert saved.effect.value == pytest.approx(expected.effect.value, abs=1e-12)


def test_a_projects_run_that_cannot_be_renamed_is_kept_and_not_listed(study):
    project = Project.open(study / "project")
    project.state = project.state.changed(settings=project.state.settings.changed(steps=()))
    with pytest.MonkeyPatch.context() as patch:
        break_disk(patch, "rename", 2, lasting=True)
        with pytest.raises(SaveError) as raised:
            add_run(project, trusted=False)
    assert AuditResult.load(raised.value.kept_in).baseline.images == 36
    assert list((study / "project/runs").iterdir()) == [study / RUN]
    assert add_run(project, trusted=False).name.startswith("0002_")


def test_a_repair_that_is_cancelled_or_fills_the_disk_leaves_the_earlier_one(study):
    def cancel(text, _done):
        if text.startswith("New model"):
            raise KeyboardInterrupt

    given = {"model": MODEL, "data": AUDITED[1], "labels": AUDITED[3], "train": TRAINING[0]}
    given |= {"method": "plain", "settings": Settings(steps=()), "out": REPAIR}
    before = contents(REPAIR, hidden=True)
    with pytest.raises(KeyboardInterrupt):
        repair_model(**given, progress=cancel)
    assert contents(REPAIR, hidden=True) == before

    write = files.write_durably

    def full(path, content):
        if path.resolve().is_relative_to(study):
            raise OSError(errno.ENOSPC, "No space left")
        write(path, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write_durably", full)
        with pytest.raises(InputError, match="no space left") as raised:
            repair_model(**given)
    assert contents(REPAIR, hidden=True) == before
    assert (raised.value.kept_in / Repair.load(raised.value.kept_in).model).is_file()


def test_a_file_inside_an_input_folder_is_not_replaced(tmp_path):
    save(tmp_path, OLD)
    with (
        pytest.raises(InputError, match="one of the inputs"),
        new_result(tmp_path, KIND, inputs=[tmp_path / "pictures"]) as draft,
    ):
        draft.write("pictures/a.jpg", b"new a")
    assert contents(tmp_path) == OLD


def test_a_result_that_has_lost_its_checksums_is_not_replaced(study, cuecheck):
    assert cuecheck(*COMMANDS["import-scores"], "--out", "out")[0] == 0
    put("copy", copied := contents("out") | {"predictions.csv": b"with my notes"})
    assert cuecheck(*COMMANDS["import-scores"], "--out", "copy")[0] == 2
    assert contents("copy") == copied


def test_a_draft_that_was_deleted_is_not_made_up_from_the_earlier_result(tmp_path):
    def save_in_part():
        with new_result(tmp_path, KIND) as draft:
            draft.write("pictures/a.jpg", b"new a")
            shutil.rmtree(next(tmp_path.glob(".cuecheck-draft-*/new")))
            draft.write("result.json", b"new")

    save(tmp_path, OLD)
    with pytest.raises(SaveError, match="removed 1 of its files") as raised:
        save_in_part()
    assert (contents(tmp_path), contents(raised.value.kept_in)) == (OLD, {"result.json": b"new"})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
def test_an_odd_output_folder_is_used_or_refused_with_its_cause(study):
    given = {"model": MODEL, "data": "few", "settings": Settings(steps=())}
    audit(**given, out=(latin := os.fsdecode(b"r\xe9sultat")))
    assert AuditResult.load(latin).baseline.images == 12
    Path("loop").symlink_to("loop")
    for out in ("x" * 300, "loop", "export-scores.csv"):
        with pytest.raises(InputError, match="output folder"):
            audit(**given, out=out)
