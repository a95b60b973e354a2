"""What version 0.4.0 saved still opens, prints and repeats, and its public surface still holds."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from pypdf import PdfReader

from audit_engine import AuditResult, Comparison, DataFix, Repair
from audit_engine.project.project import Project
from audit_engine.report import pdf
from audit_engine.schema.settings import ReportOptions
from tests.released.surface import public_surface

FIXTURE = Path(__file__).parents[1] / "fixtures" / "release-0.4.0"
RUN, COMPARISON, REPAIR = (
    f"project/{kind}/0001_2026-12-26" for kind in ("runs", "comparisons", "repairs")
)
AUDITS = [RUN, f"{COMPARISON}/1-a", f"{REPAIR}/after", "export-audit"]
AUDITS += ["deep-audit", "deep-export-audit"]
RENAMED_RECORDS = {"Standing.": "RankedModel."}
"""The classes of nested records are internal. Their fields are not."""


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "moved here")


def header(table):
    with table.open(encoding="utf-8-sig") as file:
        return next(csv.reader(file))


def field_names(node, name=""):
    if isinstance(node, dict):
        for key, value in node.items():
            yield f"{name}.{key}"
            yield from field_names(value, f"{name}.{key}")
    elif isinstance(node, list):
        for value in node:
            yield from field_names(value, name)


def test_every_public_name_argument_flag_and_field_remains():
    text = (FIXTURE / "surface.txt").read_text(encoding="utf-8")
    for old, new in RENAMED_RECORDS.items():
        text = text.replace(old, new)
    recorded, now = set(text.splitlines()), set(public_surface())
    # A flag that is no longer required breaks nobody.
    optional = {f"{line} required" for line in now if line.startswith("flag ")}
    assert sorted(recorded - now - optional) == []
    released = {line.split()[1].partition("(")[0] for line in recorded}
    added = (line for line in now - recorded if line.split()[1].partition("(")[0] in released)
    assert [line for line in added if "required" in line.split()] == []


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        *((AuditResult, f"{folder}/audit.json") for folder in AUDITS),
        (Comparison, f"{COMPARISON}/comparison.json"),
        (Repair, f"{REPAIR}/repair.json"),
        (DataFix, "data-fix/data.json"),
    ],
)
def test_a_result_opens_whole(kind, file):
    loaded = kind.load(FIXTURE / file).model_dump(mode="json", exclude_unset=True)
    assert loaded == json.loads((FIXTURE / file).read_bytes())


def test_the_project_opens_whole_and_its_run_is_current(saved):
    project = Project.open(saved / "project")
    state = project.state.model_dump(mode="json", exclude_unset=True)
    assert state == json.loads((saved / "project/project.json").read_bytes())
    masks = project.masks.summaries()
    origins = [mask.origin.kind for key, mask in masks.items() if key.cue == "ruler-1"]
    counts = [origins.count(kind) for kind in ("plain", "queue", "previewed", "proposed")]
    assert counts == [10, 12, 6, 6]
    assert [len(project.runs(kind)) for kind in ("runs", "comparisons", "repairs")] == [1, 1, 1]
    assert project.is_current(saved / RUN, masks)


@pytest.mark.parametrize("folder", [RUN, "export-audit"])
def test_an_audit_prints(cuecheck, tmp_path, folder):
    assert cuecheck("report", FIXTURE / folder, "--out", tmp_path)[0] == 0
    assert "“ruler”" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()


def test_a_comparison_a_repair_and_a_data_fix_print(tmp_path):
    printed = [
        pdf.render_comparison(Comparison.load(FIXTURE / COMPARISON), ReportOptions()),
        pdf.render_repair(Repair.load(FIXTURE / REPAIR), ReportOptions()),
        pdf.render_data_fix(DataFix.load(FIXTURE / "data-fix"), ReportOptions()),
    ]
    for content in printed:
        (tmp_path / "report.pdf").write_bytes(content)
        assert "“ruler”" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()


@pytest.mark.parametrize("folder", AUDITS)
def test_an_audit_repeats(cuecheck, saved, folder):
    code, out, errors = cuecheck("repeat", saved / folder)
    assert (code, out[:5]) == (0, "Match"), out + errors


@pytest.mark.parametrize("export", ["export", "deep-export"])
def test_an_export_still_takes_its_scores(cuecheck, saved, export):
    scores, out = saved / f"{export}-scores.csv", saved / "new"
    assert cuecheck("import-scores", saved / export, "--scores", scores, "--out", out)[0] == 0
    was, now = (AuditResult.load(each).cues[0] for each in (saved / f"{export}-audit", out))
    assert now.effect.value == pytest.approx(was.effect.value, abs=1e-9)


def test_a_new_audit_writes_every_file_column_and_field(cuecheck, saved):
    assert cuecheck("audit", saved / "project", "--out", saved / "new")[0] == 0
    for file in (saved / RUN).iterdir():
        new = saved / "new" / file.name
        assert new.exists() or file.name == "inputs.sha256"
        if file.suffix == ".csv":
            assert header(new) == header(file)
        if file.suffix == ".json":
            was, now = (set(field_names(json.loads(each.read_bytes()))) for each in (file, new))
            assert was <= now
