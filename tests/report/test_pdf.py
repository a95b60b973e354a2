import csv
import json

import numpy as np
import pytest
from pypdf import PdfReader

from audit_engine import AuditResult
from audit_engine.cli.main import main
from audit_engine.report import sections
from audit_engine.report.blocks import Section, Text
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
        save_script(root / "derm-2.1.pt", Reader(cue=8)),
        trust_model=True,
        labels=table,
        cues={CUE: scene.masks, "top": save(root / "secret.png", ROWS < 2)},
        anatomy=root / "anatomy",
        steps=STEPS,
        settings={"title": TITLE, "prevalence": 0.05, "cross_checks": ["blur"]},
        out=root / "out",
    )
    return root / "out"


def test_every_section_is_there_and_one_that_found_nothing_is_one_line(out):
    text = " ".join(pages(out))
    for words in (
        "Filled with blur",
        "Predictive values",
        "All cues at once",
        "ROC curve for ill. Marked: the threshold in use, 0.5.",
        "Occlusion",
        "Brier",
        "damaged or cut short",
        "Sham edits",
        "CLAIM 2024",
        "STANDING Together",
        "“top”, on 119 images, moves the score by at most",
    ):
        assert words in text
    assert "Cue: top" not in text
    assert len(pages(out)) <= 8


def test_users_text_prints_as_typed(out):
    assert TITLE.replace(" ", "") in pages(out)[0].replace(" ", "")
    fonts = [
        font.get_object()
        for font in PdfReader(out / "report.pdf").pages[0]["/Resources"]["/Font"].values()
    ]
    (cjk,) = (font for font in fonts if "CJK" in font["/BaseFont"])
    assert "/FontFile2" in cjk["/FontDescriptor"]


def test_the_performances_in_the_json_are_printed_with_their_intervals(out):
    text, result = " ".join(pages(out)), json.loads((out / "audit.json").read_bytes())
    figures = [result["baseline"], result["together"]["without_cue"]]
    figures += [result["cues"][0][side] for side in ("as_given", "without_cue", "reversed")]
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
    assert "cannot show that a model is safe" in first
    assert "“square” gives the label away" in pages(tmp_path)[2]


def test_a_fixed_region_that_tells_the_label_is_not_cleared(scene, tmp_path):
    border = save(tmp_path / "border.png", abs(np.indices(ROWS.shape) - 23.5).max(axis=0) > 14)
    given = {"steps": ("ablation", "probe", "report"), "out": tmp_path / "out"}
    (cue,) = scene.audit(Reader(), cues={"rim": border}, **given).cues
    assert (cue.answer, cue.doubt) == ("unsettled", "confounded")
    assert "“rim” gives the diagnosis away, so a high score" in pages(tmp_path / "out")[0]


def test_the_statement_is_printed_and_the_paper_chosen(out, tmp_path):
    typed = ["--auditor", "Ζωή <i>", "--labels-confirmed-by", "биопсия", "--decision", "A & B"]
    reader = reprint(out, tmp_path, *typed, "--used-in-training", "yes", "--paper", "letter")
    first, second, *_ = pages(tmp_path)
    assert "by Ζωή <i>" in first
    assert "Yes, so the figures flatter the model Diagnoses from биопсия Decision A & B" in second
    assert "Audited by Ζωή <i>" in second
    assert list(reader.pages[0].mediabox) == [0, 0, 612, 792]
    assert f"Page 1 of {len(reader.pages)}" in first
    marks = [mark.title for mark in reader.outline if not isinstance(mark, list)]
    assert marks[:3] == ["The answer", "Findings and questions", f"Cue: {CUE}"]


def test_a_hidden_case_is_also_hidden_where_it_lends_its_cue(out, tmp_path):
    result = AuditResult.load(out)
    added = next(case for case in result.cues[0].examples if case.edit == "insertion")
    options = result.settings.report.changed(hidden_pictures=(added.donor,))
    (tmp_path / "report.pdf").write_bytes(render_pdf(result.printed_as("", options), out))
    assert "Cue added" in " ".join(pages(out))
    assert "Cue added" not in " ".join(pages(tmp_path))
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
    assert f"Case1({first.image})," in pages(tmp_path)[0].replace(" ", "")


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
    assert b"Sensitivity (%)</text>" in next(tmp_path.glob("figures/figure-1-*.svg")).read_bytes()
    assert next(tmp_path.glob("figures/figure-1-*.png")).read_bytes().startswith(b"\x89PNG")


def test_a_new_chapter_adds_its_section(out, monkeypatch, tmp_path):
    found = Section.of("Sites", [Text("Two hospitals")])
    quiet = Section.of("Moon", [Text("Waxing")], unless="The moon had no effect.")
    monkeypatch.setattr(sections, "CHAPTERS", [lambda _: [found, quiet], *sections.CHAPTERS])
    (tmp_path / "report.pdf").write_bytes(render_pdf(AuditResult.load(out), out))
    text = " ".join(pages(tmp_path))
    assert "Sites Two hospitals" in text
    assert "Checks with nothing to report • The moon had no effect." in text
    assert "Waxing" not in text


def test_the_checklist_says_what_is_not_covered_and_follows_what_was_done(out, tmp_path):
    assert "3 Intended use Not covered Not stated" in pages(out)[-1]
    assert "33 Testing on data from elsewhere Not covered" in pages(out)[-1]
    assert "30 Robustness Covered" in pages(out)[-1]
    reprint(out, tmp_path, "--intended-use", "Triage")
    assert "3 Intended use Covered Page 2" in pages(tmp_path)[-1]


def test_long_names_and_notes_leave_no_page_bare_and_nothing_in_the_margins(out, tmp_path):
    result = AuditResult.load(out)
    names = [f"{'a very long name ' * 9}{at}" for at in range(6)]
    result = result.changed(cues=tuple(result.cues[0].changed(name=name) for name in names))
    options = result.settings.report.changed(notes="Seen and discussed.\n" * 90)
    pdf = render_pdf(result.printed_as("W" * 200, options), out)
    (tmp_path / "report.pdf").write_bytes(pdf)
    assert pages(tmp_path)[1].count("A shortcut") >= 6
    assert names[5] in " ".join(pages(tmp_path))
    assert " ".join(pages(tmp_path)[2:]).count("Seen and discussed.") == 90
    for number in range(page_count(pdf)):
        ink = page_picture(pdf, number, 595).min(axis=2)[:800] < 200
        assert not ink[:, :44].any()
        assert not ink[:, -44:].any()
        assert np.flatnonzero(ink.any(axis=1)).max() > 400
