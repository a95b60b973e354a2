"""Audits of real images whose answers are known. The images are not part of the project."""

import json

import pytest
from pypdf import PdfReader

from audit_engine import Settings, audit


@pytest.mark.parametrize("name", ["strong", "mild", "honest"])
def test_drawn_rulers_on_real_skin(shared, name):
    case = shared / "cases" / "ruler"
    truth = json.loads((case / "truth.json").read_text())[name]
    (cue,) = audit(
        model=case / "models" / f"{name}.pt",
        card=case / "card.json",
        trust_model=True,
        data=case / "images",
        labels=case / "metadata.csv",
        cues={"ruler": case / "masks"},
        settings=Settings(steps=("ablation",)),
    ).cues
    assert cue.verdict == truth["verdict"]
    without = truth["balanced_accuracy_without_ruler"]
    assert cue.without_cue.balanced_accuracy.value == pytest.approx(without, abs=0.01)
    assert cue.effect.value == pytest.approx(truth["melanoma_score_added_by_ruler"], abs=0.01)


def test_the_border_gives_away_covid(shared, tmp_path):
    result = audit(
        model=shared / "cases" / "covid" / "resnet18.safetensors",
        data=shared / "data" / "chest-two-sources" / "test",
        labels=shared / "data" / "chest-two-sources" / "metadata.csv",
        cues={"border": shared / "cases" / "covid" / "border.png"},
        settings=Settings(steps=("probe", "report")),
        out=tmp_path,
    )
    assert round(result.baseline.accuracy.value, 3) == 0.997
    assert result.cues[0].cue_only.auc.value > 0.9
    first_page = PdfReader(tmp_path / "report.pdf").pages[0].extract_text()
    assert "“border” gives the label away" in " ".join(first_page.split())
