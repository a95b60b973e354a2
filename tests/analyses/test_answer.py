"""Each cue's answer, bound and cost, and all that can overrule a small effect."""

import numpy as np
import pytest
import torch
from PIL import Image

import audit_engine
from audit_engine.data.decoding import decode
from audit_engine.report import cost_sentences, sentences
from audit_engine.report.overall import overall
from audit_engine.schema import CueResult
from tests.scenes import COLUMNS, ROWS, SIDE, Reader, card, make_scene, save


def codes(result):
    return [finding.code for finding in result.findings]


def test_the_cost_is_the_balanced_accuracy_that_goes_with_the_cue(scene):
    model = Reader(disc=0.5, cue=8)
    result = scene.audit(model)
    clean = scene.audit(model, data=scene.root / "clean", cues={}, steps=())
    truth = result.baseline.balanced_accuracy.value - clean.baseline.balanced_accuracy.value
    (cue,) = result.cues
    assert cue.answer == "shortcut"
    assert cue.cost.value == pytest.approx(truth, abs=0.01)
    assert 0 < cue.cost.low < truth < cue.cost.high
    assert cue.at_most > cue.tests[0].standard_effect.value > 0.5


def test_a_model_that_leans_on_a_cue_and_does_better_without_it_is_said_to_do_both(tmp_path):
    result = make_scene(tmp_path, rates=(0.5, 0.5)).audit(Reader(disc=1, cue=5, bias=2.5))
    (cue,) = result.cues
    assert (cue.answer, cue.cost.value < -0.05) == ("shortcut", True)
    said = cost_sentences.costs(cue, result)
    assert "leans on it, yet does better without it" in said
    assert "of the 60 well cases" in said


@pytest.mark.parametrize(("tolerance", "answer"), [(5, "small_at_most"), (1, "unsettled")])
def test_the_tolerance_decides_what_is_small_and_leaves_the_verdict_alone(scene, tolerance, answer):
    result = scene.audit(Reader(), settings={"tolerance": tolerance})
    (cue,) = result.cues
    assert (cue.verdict, cue.answer) == ("no_reliance", answer)
    assert 0.01 < cue.at_most < 0.05
    assert cue.more_images is None  # Every image is reviewed, so there are no more to mark.
    assert f"at most {sentences.at_most(cue)} points" in sentences.uses(cue, result)


def test_no_tolerance_excuses_a_reliance_that_is_shown(scene):
    (cue,) = scene.audit(Reader(cue=0.7), settings={"tolerance": 50}).cues
    assert (cue.answer, cue.at_most < 0.5) == ("shortcut", True)


def test_a_confounded_label_leaves_no_effect_small(scene, tmp_path):
    rows = zip(scene.names, scene.labels, strict=True)
    lines = [f"{name},{scene.classes[label]},{'AB'[label]}" for name, label in rows]
    (tmp_path / "labels.csv").write_text("\n".join(["image,label,site", *lines]))
    (cue,) = scene.audit(Reader(), labels=tmp_path / "labels.csv", steps=("ablation", "data")).cues
    assert (cue.answer, cue.doubt) == ("unsettled", "confounded")


def test_a_result_without_an_answer_gets_one_from_its_verdict(scene):
    saved = scene.audit(Reader(cue=8)).cues[0].model_dump(exclude={"answer", "at_most", "cost"})
    cue = CueResult.model_validate(saved)
    assert (cue.answer, cue.cost) == ("shortcut", None)
    assert cue.at_most == max(test.standard_effect.high for test in cue.tests)


@pytest.mark.parametrize("reads_at", ["B", "AB"])
def test_a_model_that_reads_the_mark_at_one_small_site_is_caught_there(tmp_path, reads_at):
    scene = make_scene(tmp_path, count=400, rates=(0.5, 0.5))
    lines = ["image,label,site"]
    for at, (name, label) in enumerate(zip(scene.names, scene.labels, strict=True)):
        site, pixels = "AB"[at // 2 % 20 == 0], decode(scene.images / name).copy()
        pixels[14, 14] = 255 * (site in reads_at)
        save(scene.images / name, pixels)
        lines.append(f"{name},{scene.classes[label]},{site}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))

    def model(batch):
        return torch.where(batch[:, :1, 14, 14] > 0.5, Reader(cue=8)(batch), Reader()(batch))

    result = scene.audit(model, labels=tmp_path / "labels.csv")
    (cue,) = result.cues
    assert cue.answer == "shortcut"
    assert ("reliance_in_subgroup" in codes(result)) == (reads_at == "B")
    if reads_at == "B":
        assert (cue.subgroup.attribute, cue.subgroup.value) == ("site", "B")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Images twice as wide as high. Three marks in four lie outside a centre crop."""
    scene = make_scene(tmp_path_factory.mktemp("wide"), count=160)
    for at, (name, cued) in enumerate(zip(scene.names, scene.has_cue, strict=True)):
        pixels = np.pad(decode(scene.root / "clean" / name), ((0, 0), (24, 24), (0, 0)), "edge")
        mask = np.zeros(pixels.shape[:2], bool)
        left = 30 if scene.has_cue[:at].sum() % 4 == 0 else 3
        mask[8:14, left : left + 8] = cued
        pixels[mask] = (240, 60, 60)
        save(scene.images / name, pixels)
        save(scene.masks / name, mask)
    return scene


def test_marks_that_the_crop_cuts_off_are_counted_and_never_cleared(wide):
    result = wide.audit(Reader(), card=card(resize="crop", crop_fraction=1))
    (cue,) = result.cues
    assert cue.outside_crop == pytest.approx(0.75, abs=0.01)
    assert (cue.answer, cue.doubt) == ("unsettled", "outside_crop")
    assert "cue_outside_crop" in codes(result)


@pytest.mark.parametrize("guessed", [True, False])
def test_a_guessed_crop_that_hides_a_shortcut_is_tested_under_its_rivals(wide, guessed):
    def model(batch):
        """It reads red only at the far left, which is in view unless the image is cropped."""
        return Reader()(batch) + Reader(disc=0, cue=3, bias=1.5)(batch * torch.tensor(COLUMNS < 5))

    cropping = card(resize="crop", crop_fraction=1).changed(guessed=guessed)
    result = wide.audit(model, card=cropping)
    assert ("setup_changes_answer" in codes(result)) == guessed
    assert result.cues[0].answer == "unsettled"
    found = [rival.input.resize for rival in result.cues[0].rivals if rival.answer == "shortcut"]
    assert ("stretch" in found) == guessed


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    """Lesions of many sizes, with red marks on their edge in `images` and none in `clean`."""
    scene, random = make_scene(tmp_path_factory.mktemp("lesions")), np.random.default_rng(0)
    for name, label, cued in zip(scene.names, scene.labels, scene.has_cue, strict=True):
        radius = random.integers(9, 16)
        lesion = np.hypot(ROWS - 23.5, COLUMNS - 23.5) < radius
        grey = random.normal(90, 2, (SIDE, SIDE)) + lesion * random.normal(43 + 40 * label, 14)
        pixels = np.stack([grey.clip(0, 255).astype(np.uint8)] * 3, axis=2)
        save(scene.root / "clean" / name, pixels)
        ends = np.hypot(ROWS - 24, abs(COLUMNS - 23.5) - radius + 2)
        pixels[(ends < 2) & cued] = (240, 60, 60)
        save(scene.images / name, pixels)
        save(scene.masks / name, (ends < 4) & cued)
        save(scene.root / "anatomy" / name, lesion)
    return scene


def test_a_foreign_mark_on_the_anatomy_is_a_shortcut_with_outlines_too(lesions):
    (cue,) = lesions.audit(Reader(cue=8), anatomy=lesions.root / "anatomy").cues
    assert (cue.answer, cue.foreign, cue.anatomy_overlap) == ("shortcut", True, 1)


def test_the_same_paint_with_no_mark_under_it_is_not_accused(lesions):
    def model(batch):
        edge = torch.tensor(abs(np.hypot(ROWS - 23.5, COLUMNS - 23.5) - 11) < 4)
        score = 60 * (batch[:, 1, edge].mean(dim=1) - 0.48)
        return torch.stack([-score, score], dim=1)

    given = {"data": lesions.root / "clean", "anatomy": lesions.root / "anatomy"}
    (cue,) = lesions.audit(model, **given).cues
    assert (cue.foreign, cue.answer != "shortcut") == (False, True)


def test_a_class_of_under_five_patients_is_said_to_be_too_few_for_intervals(scene):
    patients = [f"ill{at % 3}" if label else f"well{at}" for at, label in enumerate(scene.labels)]
    table = scene.table(patients)
    settings = audit_engine.Settings(steps=())
    result = audit_engine.audit(
        model=Reader(), card=card(), data=scene.images, labels=table, settings=settings
    )
    assert "only 3" in next(f.text for f in result.findings if f.code == "few_patients")


def test_a_quick_look_that_is_not_settled_asks_for_the_full_audit(scene):
    result = scene.audit(Reader(), settings={"sample": 20, "tolerance": 2})
    assert sentences.uses(result.cues[0], result).endswith("The full audit may settle it.")


def test_marked_images_that_were_saved_anew_do_not_keep_a_cue_from_being_cleared(tmp_path):
    scene = make_scene(tmp_path)
    for name, cued in zip(scene.names, scene.has_cue, strict=True):
        file = scene.images / name
        Image.fromarray(decode(file)).save(file.with_suffix(".jpg"), quality=90 + 8 * int(cued))
        file.unlink()
    result = scene.audit(Reader(), steps=("ablation", "data"))
    assert ("label_confounded", "compression") in [(f.code, f.subject) for f in result.findings]
    assert result.cues[0].answer == "small_at_most"
    assert overall(result).startswith("“square” has at most a small effect")


def test_a_subgroup_that_moves_no_more_than_the_rest_overall_is_not_singled_out(tmp_path):
    """Among the ill it moves most at site B, but site A's well images move more than any."""
    scene, lines = make_scene(tmp_path, count=160, rates=(0.5, 0.5)), ["image,label,site"]
    for at, (name, label) in enumerate(zip(scene.names, scene.labels, strict=True)):
        at_b, pixels = at // 2 % 2, decode(scene.images / name).copy()
        pixels[14, 14] = 255 if at_b == label else 25
        save(scene.images / name, pixels)
        lines.append(f"{name},{scene.classes[label]},{'AB'[at_b]}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))

    def model(batch):
        return Reader(disc=0.02)(batch) + batch[:, :1, 14, 14] * Reader(disc=0, cue=3)(batch)

    (cue,) = scene.audit(model, labels=tmp_path / "labels.csv").cues
    assert (cue.answer, cue.subgroup) == ("shortcut", None)
