import csv
import json

import numpy as np
import pytest
from pypdf import PdfReader

from audit_engine.predictions import read_predictions
from audit_engine.settings import STEPS
from tests.scenes import ROWS, Reader, make_scene, save, save_script

TITLE = "<b>&amp; Łódź 東京 $x$"
CUE = "=1+1 <unknown>"


def pages(folder):
    return [
        " ".join(page.extract_text().split()) for page in PdfReader(folder / "report.pdf").pages
    ]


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
    assert "No effect of “top” on the model was found" in first
    assert f"{100 * cue['without_cue']['balanced_accuracy']['value']:.1f}% without" in first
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
    assert (
        "“square” gives the label away, so a high score on these images does not show"
        in pages(tmp_path)[0]
    )
