import csv
import json
import re

import numpy as np
import pytest
from pypdf import PdfReader

from audit_engine import AuditResult
from audit_engine.cli.main import main
from audit_engine.report import sections
from audit_engine.report.blocks import Section, Text
from audit_engine.report.checklist import EXTERNAL, Check, Item
from audit_engine.report.pdf import render_pdf
from audit_engine.report.preview import page_count, page_picture
from audit_engine.schema.predictions import read_predictions
from audit_engine.schema.settings import STEPS
from tests.scenes import ROWS, Reader, make_scene, save, save_script

TITLE = "<b>&amp; Łódź 東京 $x$"
CUE = "=1+1 <unknown>"


def pages(folder):
    return [
        " ".join(page.extract_text().split()) for page in PdfReader(folder / "report.pdf").pages
    ]


def printed(rate):
    return f"{100 * rate['value']:.1f}% {100 * rate['low']:.1f} to {100 * rate['high']:.1f}"


def reprint(out, target, *options):
    with pytest.raises(SystemExit) as stop:
        main(["report", str(out), "--out", str(target), *options])
    assert stop.value.code == 0
    return PdfReader(target / "report.pdf")


def picture_count(reader):
    return sum(len(page.images) for page in reader.pages)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("secret")
    scene = make_scene(root)
    table = scene.table([f"secret-patient-{at // 4}-{at % 2}" for at in range(120)])
    (scene.images / scene.names[0]).write_bytes((scene.images / scene.names[0]).read_bytes()[:200])
    scene.audit(
        save_script(root / "secret-model.pt", Reader(cue=8)),
        trust_model=True,
        labels=table,
        cues={CUE: scene.masks, "top": save(root / "secret.png", ROWS < 2)},
        anatomy=root / "anatomy",
        steps=STEPS,
        settings={"title": TITLE, "prevalence": 0.05, "cross_checks": ["blur"]},
        out=root / "out",
    )
    return root / "out"


def test_page_one_has_every_verdict_and_the_figures_of_the_json(out):
    first, cue = pages(out)[0], json.loads((out / "audit.json").read_bytes())["cues"][0]
    assert f"The model relies on “{CUE}”" in first
    assert "“top” has at most a small effect on the model" in first
    before, after = (cue[side]["balanced_accuracy"] for side in ("as_given", "without_cue"))
    assert f"Balanced accuracy {printed(before)} {printed(after)}" in first
    missed = cue["without_cue"]["confusion"][1][0]
    assert f"Without it, the model misses {missed} of the 60 ill cases" in first
    assert re.search(rf"Missed, of the 60 ill cases \S+ \S+ to \S+ {missed} ", first)
    assert "Images used in training? Unknown Labels confirmed by Unknown" in first
    assert "Not tested: images from other hospitals; patient subgroups" in first
    assert f"{100 * cue['false_alarms']['value']:.0f} more false alarms per 100 healthy" in first
    assert "cannot show that a model is safe" in first


def test_every_section_is_there(out):
    text = " ".join(pages(out))
    for words in (
        "Filled with blur",
        "Predictive values",
        "Anatomy hidden",
        "All cues at once",
        "Occlusion",
        "Brier",
        "damaged or cut short",
        "Sham edits",
    ):
        assert words in text


def test_users_text_prints_as_typed(out):
    assert TITLE.replace(" ", "") in pages(out)[0].replace(" ", "")
    fonts = [
        font.get_object()
        for font in PdfReader(out / "report.pdf").pages[0]["/Resources"]["/Font"].values()
    ]
    (cjk,) = (font for font in fonts if "CJK" in font["/BaseFont"])
    assert "/FontFile2" in cjk["/FontDescriptor"]


def test_every_performance_in_the_json_is_printed_with_its_intervals(out):
    text, result = " ".join(pages(out)), json.loads((out / "audit.json").read_bytes())
    figures = [result["baseline"], result["together"]["without_cue"], *result["anatomy"].values()]
    figures += [
        cue[side] for cue in result["cues"] for side in ("as_given", "without_cue", "reversed")
    ]
    for each in figures:
        measures = ("accuracy", "balanced_accuracy", "sensitivity", "specificity")
        row = " ".join(printed(each[measure]) for measure in measures)
        assert f"{each['images']} {row} {each['auc']['value']:.3f}" in text
    checksums = result["checksums"]
    for digest in (result["model"]["sha256"], checksums["images"], *checksums["masks"].values()):
        assert digest in text


def test_no_file_name_path_or_patient_id_is_in_the_pdf(out):
    reader = PdfReader(out / "report.pdf")
    assert "secret" not in " ".join([*pages(out), str(reader.metadata), str(reader.outline)])
    assert b"secret" not in (out / "report.pdf").read_bytes()
    assert b"secret" in (out / "audit.json").read_bytes()


def test_no_csv_cell_is_a_formula_and_each_row_is_unique(out):
    with (out / "predictions.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[:6] == ["image", "condition", "label", "predicted", "p_well", "p_ill"]
    assert not any(cell.startswith("=") for row in rows for cell in row)
    assert len({(row[0], row[1]) for row in rows}) == len(rows)
    assert f"{CUE}/removed_sham" in {row.condition for row in read_predictions(out)}


def test_the_rows_behind_a_figure_reproduce_it(out):
    result = json.loads((out / "audit.json").read_bytes())
    for figures in (
        result["baseline"],
        *(cue[k] for cue in result["cues"] for k in ("without_cue", "reversed")),
    ):
        right = [
            row.label == row.predicted
            for row in read_predictions(out)
            if figures["key"] in row.counts_in
        ]
        assert (len(right), np.mean(right)) == (119, pytest.approx(figures["accuracy"]["value"]))


def test_a_model_that_is_cleared_is_not_vouched_for(scene, tmp_path):
    scene.audit(Reader(), steps=("ablation", "probe", "report"), out=tmp_path)
    first = pages(tmp_path)[0]
    assert "Other shortcuts have not been ruled out" in first
    assert "“square” gives the label away" in first


def test_a_fixed_region_that_tells_the_label_is_not_cleared(scene, tmp_path):
    border = save(tmp_path / "border.png", abs(np.indices(ROWS.shape) - 23.5).max(axis=0) > 14)
    given = {"steps": ("ablation", "probe", "report"), "out": tmp_path / "out"}
    (cue,) = scene.audit(Reader(), cues={"rim": border}, **given).cues
    assert (cue.answer, cue.doubt) == ("unsettled", "confounded")
    assert "“rim” gives the label away, so a high score" in pages(tmp_path / "out")[0]


def test_the_statement_is_printed_and_the_paper_chosen(out, tmp_path):
    typed = ["--auditor", "Ζωή <i>", "--labels-confirmed-by", "биопсия", "--decision", "A & B"]
    reader = reprint(out, tmp_path, *typed, "--used-in-training", "yes", "--paper", "letter")
    first, *_, last = pages(tmp_path)
    assert "Yes, so the figures flatter the model Labels confirmed by биопсия" in first
    assert "Decision A & B" in last
    assert "Audited by Ζωή <i>" in last
    assert list(reader.pages[0].mediabox) == [0, 0, 612, 792]
    assert f"Page 1 of {len(reader.pages)}" in first
    assert [mark.title for mark in reader.outline if not isinstance(mark, list)][-1] == "Sign-off"


def test_a_hidden_case_is_also_hidden_where_it_lends_its_cue(out, tmp_path):
    result = AuditResult.load(out)
    added = next(case for case in result.cues[0].examples if case.edit == "insertion")
    options = result.settings.report.changed(hidden_pictures=(added.donor,))
    (tmp_path / "report.pdf").write_bytes(render_pdf(result.printed_as("", options), out))
    assert "Cases whose pictures are withheld" in " ".join(pages(tmp_path))
    assert picture_count(PdfReader(tmp_path / "report.pdf")) < picture_count(
        PdfReader(out / "report.pdf")
    )
    assert picture_count(reprint(out, tmp_path / "again", "--no-pictures")) == 0


def test_the_key_names_the_numbered_cases_and_the_files_left_out(out, tmp_path):
    rows = list(csv.reader((out / "case-key.csv").read_text("utf-8-sig").splitlines()))
    first = AuditResult.load(out).cues[0].examples[0]
    assert rows[1][:2] == ["Case 1", first.image]
    assert rows[-1] == ["Left out", "well/secret0000.png", "the file is damaged or cut short"]
    reprint(out, tmp_path, "--file-names")
    assert f"Case1({first.image})" in pages(tmp_path)[0].replace(" ", "")


def test_tables_export_as_numbers_and_users_text_stays_text(out, tmp_path):
    reprint(out, tmp_path)
    tables = {
        f.name: list(csv.reader(f.read_text("utf-8-sig").splitlines()))
        for f in (tmp_path / "tables").iterdir()
    }
    header, _, without, *_ = tables["table-1-cue-1-1-unknown.csv"]
    low = AuditResult.load(out).cues[0].without_cue.accuracy.low
    assert float(without[header.index("Accuracy (%), low")]) == round(100 * low, 1)
    cells = [cell for rows in tables.values() for row in rows for cell in row]
    assert f"'{CUE}" in cells
    assert CUE not in cells
    assert b"Sensitivity</text>" in next(tmp_path.glob("figures/figure-1-*.svg")).read_bytes()
    assert next(tmp_path.glob("figures/figure-1-*.png")).read_bytes().startswith(b"\x89PNG")


def test_a_new_chapter_adds_its_section_and_answers_the_checklist(out, monkeypatch):
    chapter = sections.Chapter(
        lambda _: [Section("Sites", [Text("Two hospitals")])],
        lambda _: [Check(EXTERNAL, True, "Leeds"), Check(Item("A repair", "a repair"), False, "")],
    )
    monkeypatch.setattr(sections, "CHAPTERS", [*sections.CHAPTERS, chapter])
    found = {s.title: s.blocks for s in sections.all_sections(AuditResult.load(out))}
    states = [row[1].text for row in found["Checklist"][0].rows]
    assert states == ["Done", "Not tested", "Not tested", "Done", "Not tested", "Not tested"]
    assert "Sites" in found
    assert "other hospitals" not in found["Summary"][-1].text
    assert "a repair" in found["Summary"][-1].text


def test_long_names_and_notes_leave_no_page_bare_and_nothing_in_the_margins(out, tmp_path):
    result = AuditResult.load(out)
    names = [f"{'a very long name ' * 9}{at}" for at in range(6)]
    result = result.changed(cues=tuple(result.cues[0].changed(name=name) for name in names))
    options = result.settings.report.changed(notes="Seen and discussed.\n" * 90)
    pdf = render_pdf(result.printed_as("W" * 200, options), out)
    (tmp_path / "report.pdf").write_bytes(pdf)
    assert pages(tmp_path)[0].count("Relies on it") == 6
    assert names[5] in " ".join(pages(tmp_path))
    assert " ".join(pages(tmp_path)).count("Seen and discussed.") == 90
    for number in range(page_count(pdf)):
        ink = page_picture(pdf, number, 595).min(axis=2)[:800] < 200
        assert not ink[:, :44].any()
        assert not ink[:, -44:].any()
        assert np.flatnonzero(ink.any(axis=1)).max() > 400
