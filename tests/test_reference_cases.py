"""Audits of real images whose answers are known. The images are not part of the project."""

import json

import numpy as np
import pytest
from pypdf import PdfReader

from audit_engine import InputError, Settings, audit
from audit_engine.data.decoding import decode
from audit_engine.data.scan import list_images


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
    assert cue.answer == ("small_at_most" if name == "honest" else "shortcut")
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
    assert "“border” gives the diagnosis away" in " ".join(first_page.split())


def test_somebody_elses_keras_model_scores_as_published(shared):
    result = audit(
        model=shared / "cases" / "pneumonia-keras" / "pneumonia_model.h5",
        data=shared / "data" / "chest-children",
        settings=Settings(steps=()),
    )
    assert (result.baseline.images, round(result.baseline.accuracy.value, 3)) == (681, 0.927)


def test_every_sample_of_a_format_is_read_or_refused_with_its_cause(shared):
    folder, read, refused = shared / "data" / "formats", {}, {}
    for name in list_images(folder).names:
        try:
            read[name] = decode(folder / name).astype(int)
        except InputError as error:
            refused[name.removeprefix("dicom/")] = error.cause
    causes = {
        "JPEG-lossy": "pylibjpeg-libjpeg",
        "emri_small": "10 frames",
        "examples_ybr_color": "30 frames",
    }
    causes |= {"rtplan": "no image", "test-SR": "no image"}
    assert {name: causes[name[:-4]] in cause for name, cause in refused.items()} == {
        f"{n}.dcm": True for n in causes
    }
    for start in ("dicom/MR_small", "dicom/SC_", "dicom/color-", "exif/"):
        first, *others = (pixels for name, pixels in read.items() if name.startswith(start))
        assert max(np.abs(other - first).mean() for other in others) < 5
    assert read["png/tbbn0g04.png"][0, 0].tolist() == [0, 0, 0]
