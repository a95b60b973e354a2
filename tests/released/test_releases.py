"""What each release saved still opens, prints and repeats, and its public surface still holds."""

import csv
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from pypdf import PdfReader

from audit_engine import AuditResult, Comparison, DataFix, Repair
from audit_engine.project.project import Project
from audit_engine.report import pdf
from audit_engine.schema.settings import ReportOptions
from tests.released.surface import public_surface

FIXTURES = Path(__file__).parents[1] / "fixtures"
RENAMED_RECORDS = {"Standing.": "RankedModel."}
"""The classes of nested records are internal. Their fields are not."""


@dataclass(frozen=True)
class Release:
    version: str
    exports: tuple[str, ...]
    """Each has its `-scores.csv` and its `-audit` beside it."""

    @property
    def folder(self):
        return FIXTURES / f"release-{self.version}"

    def find(self, pattern):
        """Return what matches, relative to the folder. The latest run comes last."""
        found = sorted(path.relative_to(self.folder) for path in self.folder.glob(pattern))
        assert found, pattern
        return found

    @property
    def run(self):
        return self.find("project/runs/*")[-1]


RELEASES = [Release("0.4.0", ("export", "deep-export")), Release("0.5.0", ("export",))]


@pytest.fixture(params=RELEASES, ids=lambda each: each.version)
def release(request):
    return request.param


@pytest.fixture
def saved(release, tmp_path):
    return shutil.copytree(release.folder, tmp_path / "moved here")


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


def test_every_public_name_argument_flag_and_field_remains(release):
    text = (release.folder / "surface.txt").read_text(encoding="utf-8")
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
    ("kind", "name"),
    [
        (AuditResult, "audit.json"),
        (Comparison, "comparison.json"),
        (Repair, "repair.json"),
        (DataFix, "data.json"),
    ],
)
def test_every_result_opens_whole(release, kind, name):
    for file in (release.folder / each for each in release.find(f"**/{name}")):
        loaded = kind.load(file).model_dump(mode="json", exclude_unset=True)
        assert loaded == json.loads(file.read_bytes()), file


def test_the_project_opens_whole_and_its_run_is_current(release, saved):
    project = Project.open(saved / "project")
    state = project.state.model_dump(mode="json", exclude_unset=True)
    assert state == json.loads((saved / "project/project.json").read_bytes())
    masks = project.masks.summaries()
    assert len(masks) == len(release.find("project/masks/**/*.png"))
    origins = [mask.origin.kind for key, mask in masks.items() if key.cue == "ruler-1"]
    counts = [origins.count(kind) for kind in ("plain", "queue", "previewed", "proposed")]
    assert counts == [10, 12, 6, 6]
    for kind in ("runs", "comparisons", "repairs"):
        assert project.runs(kind) == [saved / each for each in release.find(f"project/{kind}/*")]
    assert project.is_current(saved / release.run, masks)


def test_a_pack_of_0_5_0_opens_with_every_mask_and_its_notes(cuecheck, tmp_path):
    folder = FIXTURES / "release-0.5.0"
    pack = ("unpack", folder / "project.cuecheck", "--out", tmp_path / "opened")
    assert cuecheck(*pack, "--find", folder / "project")[0] == 0
    project = Project.open(tmp_path / "opened")
    masks = project.masks.summaries()
    assert masks == Project.open(folder / "project").masks.summaries()
    notes = {(mask.origin.sampled, mask.origin.text) for mask in masks.values()}
    assert notes == {("", ""), ("found", ""), ("free", ""), ("", "standard")}
    assert project.is_current(project.runs()[-1], masks)


def test_an_audit_prints(release, cuecheck, tmp_path):
    for at, folder in enumerate((release.run, "export-audit")):
        assert (
            cuecheck("report", release.folder / folder, "--out", out := tmp_path / f"{at}")[0] == 0
        )
        assert "“ruler”" in PdfReader(out / "report.pdf").pages[0].extract_text()


def test_a_comparison_a_repair_and_a_data_fix_print(release, tmp_path):
    (comparison,), (repair,) = (release.find(f"project/{k}/*") for k in ("comparisons", "repairs"))
    printed = [
        pdf.render_comparison(Comparison.load(release.folder / comparison), ReportOptions()),
        pdf.render_repair(Repair.load(release.folder / repair), ReportOptions()),
        pdf.render_data_fix(DataFix.load(release.folder / "data-fix"), ReportOptions()),
    ]
    for content in printed:
        (tmp_path / "report.pdf").write_bytes(content)
        assert "“ruler”" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()


@pytest.mark.parametrize(
    "pattern", ["project/runs/*", "project/comparisons/*/1-a", "project/repairs/*/after", "*-audit"]
)
def test_an_audit_repeats(release, cuecheck, saved, pattern):
    for folder in release.find(pattern):
        code, out, errors = cuecheck("repeat", saved / folder)
        assert (code, out[:5]) == (0, "Match"), f"{folder}: {out}{errors}"


def test_an_export_still_takes_its_scores(release, cuecheck, saved):
    for export in release.exports:
        scores, out = saved / f"{export}-scores.csv", saved / f"new-{export}"
        assert cuecheck("import-scores", saved / export, "--scores", scores, "--out", out)[0] == 0
        was, now = (AuditResult.load(each).cues[0] for each in (saved / f"{export}-audit", out))
        assert now.effect.value == pytest.approx(was.effect.value, abs=1e-9)


def test_a_new_audit_writes_every_file_column_and_field(release, cuecheck, saved):
    assert cuecheck("audit", saved / "project", "--out", saved / "new")[0] == 0
    for file in (saved / release.run).glob("[!.]*"):
        new = saved / "new" / file.name
        assert new.exists() or file.name == "inputs.sha256"
        if file.suffix == ".csv":
            assert header(new) == header(file)
        if file.suffix == ".json":
            was, now = (set(field_names(json.loads(each.read_bytes()))) for each in (file, new))
            assert was <= now
