"""Criteria, ROC curves, changes to labels, tagged subgroups, flips and the second reader."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from audit_engine import AuditResult
from audit_engine.analyses.criteria import judged
from audit_engine.analyses.mistakes import alike
from audit_engine.data.folders import load_images
from audit_engine.data.masks import encode_mask
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.project.mask_folder import MaskKey
from audit_engine.project.project import Project
from audit_engine.schema import SECOND_READER, Evidence, WholeImageCue
from audit_engine.schema.predictions import read_predictions
from audit_engine.stats.metrics import kappa, roc
from audit_engine.workflows.project import add_run
from tests.report.test_pdf import pages
from tests.scenes import Reader, card, make_scene, save, save_script


def painted_project(root, scene, model):
    project = Project.create(root / "project")
    cue = project.new_cue("square", "per_image")
    for name in scene.names:
        project.masks.write(MaskKey.of(cue, name), (scene.masks / name).read_bytes())
    project.state = project.state.changed(
        model=str(save_script(root / "model.pt", model)),
        card=card(),
        data=str(scene.images),
        cues=(cue,),
        settings=project.state.settings.changed(steps=("ablation", "report")),
    )
    project.save()
    return project


@pytest.mark.parametrize(
    ("model", "limit", "outcomes", "without"),
    [
        (Reader(), 0.6, ["met", "met"], None),
        (Reader(), 0.9, ["not_shown", "met"], None),
        (Reader(bias=-3), 0.9, ["not_met", "met"], None),
        (Reader(disc=0.2, cue=8), 0.6, ["not_met", "not_met"], "square"),
    ],
)
def test_a_criterion_is_judged_by_its_interval_and_without_any_shortcut(
    scene, model, limit, outcomes, without
):
    result = scene.audit(model, settings={"min_sensitivity": limit})
    assert [each.outcome for each in result.criteria] == outcomes
    assert (result.criteria[0].subject or None) == without
    if without:
        assert result.baseline.sensitivity.low > limit


def test_confounded_images_cannot_show_that_a_criterion_is_met(scene, tmp_path):
    rows = [
        f"{name},{scene.classes[at]},site {at}"
        for name, at in zip(scene.names, scene.labels, strict=True)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["image,label,site", *rows]))
    given = {"labels": tmp_path / "t.csv", "steps": ("data",), "cues": {}}
    rate, _ = scene.audit(Reader(), **given, settings={"min_specificity": 0.5}).criteria
    assert (rate.outcome, rate.flattered, rate.figure.low > 0.5) == ("not_shown", True, True)


@given(st.integers(0, 10**6), st.integers(2, 900), st.sampled_from([1, 3, 12]))
def test_the_roc_curve_encloses_the_auc(seed, count, decimals):
    random = np.random.default_rng(seed)
    positive = np.r_[True, False, random.random(count) < random.random()]
    scores = (random.normal(size=len(positive)) + positive).round(decimals - 1)
    false, true = np.array(roc(scores, positive)).T
    assert ((false[0], true[0]), (false[-1], true[-1]), len(false) <= 802) == ((0, 0), (1, 1), True)
    area = (np.diff(false) * (true[1:] + true[:-1]) / 2).sum()
    assert area == pytest.approx(roc_auc_score(positive, scores), abs=0.004)


def test_kappa_is_cohens_and_its_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        first = random.random(40) < 0.5
        second = first ^ (random.random(40) < 0.1)
        found = kappa(first, second, np.arange(40))
        assert found.value == pytest.approx(cohen_kappa_score(first, second))
        covered.append(found.low <= 0.8 <= found.high)
    assert np.mean(covered) >= 0.94
    assert kappa(first, first, np.arange(40)).low < 0.9
    assert kappa(np.ones(9, bool), np.ones(9, bool), np.arange(9)) is None


def test_changes_to_labels_are_counted_and_the_figures_given_without_them(scene, tmp_path):
    steps, model = ("ablation", "report"), Reader(disc=0.2, cue=8)
    plain = scene.audit(model, steps=steps, out=tmp_path / "plain")
    marked = [name for name, has in zip(scene.names, scene.has_cue, strict=True) if has]
    changes = {"corrected_labels": {scene.names[0]: "ill"}, "excluded": [*marked[3:], "gone.png"]}
    result = scene.audit(model, steps=steps, settings=changes, out=tmp_path / "changed")
    assert result.baseline.images == 120 - len(marked[3:])
    assert {each.image for each in result.skipped} == set(marked[3:])
    undone = result.label_changes
    assert (undone.corrected, undone.excluded) == (1, len(marked[3:]))
    assert undone.baseline == plain.baseline
    assert undone.cues[0].without_cue == plain.cues[0].without_cue
    assert (result.cues[0].answer, undone.cues[0].answer) == ("unsettled", "shortcut")
    first, second, *annex = pages(tmp_path / "changed")
    assert f"excluded {len(marked) - 2} images, which changes a finding" in first
    assert "Without the auditor's changes “square”: a shortcut" in second
    assert "With no label corrected and no image excluded" in " ".join(annex)
    assert plain.label_changes is None


def test_excluding_the_mistakes_does_not_quietly_meet_a_criterion(scene, tmp_path):
    scene.audit(Reader(), steps=(), out=tmp_path / "a")
    wrong = [row.image for row in read_predictions(tmp_path / "a") if row.label != row.predicted]
    settings = {"min_sensitivity": 0.9, "excluded": wrong}
    result = scene.audit(Reader(), steps=("report",), settings=settings, out=tmp_path / "b")
    assert [c[0].outcome for c in (result.criteria, result.label_changes.criteria)] == [
        "met",
        "not_shown",
    ]
    first, second, *_ = pages(tmp_path / "b")
    assert "which changes a finding" in first
    assert "sensitivity: not proven" in second


def test_a_label_that_could_not_be_used_as_it_was_does_not_lose_the_audit(scene, tmp_path):
    rows = [
        f"{name},{scene.classes[at]}" for name, at in zip(scene.names, scene.labels, strict=True)
    ]
    (tmp_path / "t.csv").write_text(
        "\n".join(["image,label", f"{scene.names[0]},unsure", *rows[1:]])
    )
    given = {"labels": tmp_path / "t.csv", "steps": ("report",), "out": tmp_path / "out"}
    result = scene.audit(Reader(), **given, settings={"corrected_labels": {scene.names[0]: "well"}})
    assert (result.baseline.images, result.label_changes.baseline) == (120, None)
    assert "Without the auditor's changes Could not be worked out" in pages(tmp_path / "out")[1]


def test_a_shortcut_in_the_whole_image_fails_the_criteria(scene):
    result = scene.audit(Reader(), settings={"min_sensitivity": 0.6})
    shortcut = scene.audit(Reader(disc=0.2, cue=8)).cues[0]
    evidence = {name: getattr(shortcut, name) for name in Evidence.model_fields}
    quality = WholeImageCue(**evidence, name="brightness", altered=shortcut.without_cue)
    outcomes = [(c.outcome, c.subject) for c in judged(result.changed(whole_image=(quality,)))]
    assert outcomes == [("not_met", "brightness")] * 2


def test_a_tagged_subgroup_is_reported_and_sets_no_finding(scene, tmp_path):
    scene.audit(Reader(), steps=(), out=tmp_path / "a")
    wrong = [row.image for row in read_predictions(tmp_path / "a") if row.label != row.predicted]
    settings = {"tagged_groups": {"hair": wrong}, "report": {"tags": dict.fromkeys(wrong, "hair")}}
    result = scene.audit(Reader(), steps=("report",), settings=settings, out=tmp_path / "b")
    (group,) = result.tagged_groups
    assert (group.tagged.images, group.tagged.accuracy.value, group.others.accuracy.value) == (
        len(wrong),
        0,
        1,
    )
    assert result.worst_group is None
    assert f"“hair” on {len(wrong)}. These are hypotheses." in " ".join(pages(tmp_path / "b"))


def test_the_flips_are_the_answers_that_change_and_are_shown_as_edited(scene, tmp_path):
    (cue,) = scene.audit(Reader(cue=8), steps=("ablation", "report"), out=tmp_path).cues
    rows = list(read_predictions(tmp_path))
    before = {row.image: row.predicted for row in rows if row.condition == "original"}
    edited = (
        r for r in rows if r.condition.partition("#")[0] in ("square/removed", "square/inserted")
    )
    changed = {row.image for row in edited if row.predicted != before[row.image]}
    assert cue.flipped == len(changed) > 10
    assert {each.image for each in cue.flips} <= changed
    for flip in cue.flips:
        red, green, _ = np.asarray(Image.open(tmp_path / flip.picture)).astype(int).T
        assert ((red - green > 120).sum() > 100) == (flip.edit == "insertion")


def test_a_second_readers_masks_give_kappa_and_overlap(scene, tmp_path, cuecheck):
    project = painted_project(tmp_path, scene, Reader(cue=8))
    second = project.state.cues[0].in_set(SECOND_READER)
    first_run = add_run(project, trusted=True)
    marks = scene.has_cue[:30].copy()
    marks[np.flatnonzero(marks)[:2]] = False
    for name, marked in zip(scene.names, marks, strict=False):
        mask = np.asarray(Image.open(scene.masks / name)).copy() & marked
        mask[np.flatnonzero(mask.any(axis=1))[:3]] = False  # Six rows of nine are left.
        project.masks.write(MaskKey.of(second, name), encode_mask(mask))
    assert not project.is_current(first_run, project.masks.summaries())
    run = add_run(project, trusted=True)
    (was,), (cue,) = (AuditResult.load(each).cues for each in (first_run, run))
    read = cue.second_reader
    assert (read.images, read.both, read.first_only, read.second_only) == (30, marks.sum(), 2, 0)
    assert read.kappa.value == pytest.approx(cohen_kappa_score(scene.has_cue[:30], marks))
    assert read.overlap.value == pytest.approx(2 * 6 / (9 + 6))
    assert cue.changed(second_reader=None) == was
    assert f"in 28 of 30 images: Cohen's kappa {read.kappa.value:.2f}" in pages(run)[2]
    assert cuecheck("repeat", run, "--trust-model")[1].startswith("Match")


def test_mistakes_that_look_alike_are_grouped(tmp_path, backbone):
    scene = make_scene(tmp_path, count=8)
    for name in scene.names[:4]:
        pixels = np.asarray(Image.open(scene.images / name)).copy()
        pixels[::4] = 0
        save(scene.images / name, pixels)
    groups = alike(load_images(scene.images, None), PatchFeatures(persistent=False))
    assert sorted(map(sorted, groups)) == sorted(map(sorted, (scene.names[:4], scene.names[4:])))
