import shutil

import numpy as np
import pytest
import torch

import audit_engine
from audit_engine.data.decoding import decode
from audit_engine.data.mask_origin import Origin
from audit_engine.schema.predictions import read_predictions
from tests.scenes import COLUMNS, DISC, ROWS, SIDE, Reader, card, make_scene, save

BORDER = (np.minimum(ROWS, COLUMNS) < 10) | (np.maximum(ROWS, COLUMNS) > 37)


def truth_without_cue(scene, model):
    only_baseline = audit_engine.Settings(steps=())
    clean = audit_engine.audit(
        model=model, card=card(), data=scene.root / "clean", settings=only_baseline
    )
    return clean.baseline.balanced_accuracy.value


@pytest.mark.parametrize(("weight", "verdict"), [(8, "relies"), (2, "relies"), (0, "no_reliance")])
def test_the_verdict_and_the_score_without_the_cue_are_right(scene, weight, verdict):
    model = Reader(disc=0.5, cue=weight)
    (cue,) = scene.audit(model).cues
    assert (cue.verdict, cue.confirmatory, cue.favours) == (verdict, True, "ill")
    assert cue.marked == scene.has_cue.sum()
    assert cue.without_cue.balanced_accuracy.value == pytest.approx(
        truth_without_cue(scene, model), abs=0.01
    )


def test_a_model_that_reads_only_the_cue_fails_when_it_is_reversed(scene):
    (cue,) = scene.audit(Reader(disc=0, cue=8)).cues
    assert cue.reversed.accuracy.value == 0
    assert cue.false_alarms.value == 1
    assert 0.85 < cue.false_alarms.low < 0.95  # All of about 50 patients is not all patients.
    assert cue.worst_group.accuracy.value == 0
    assert cue.effect.value == pytest.approx(0.964, abs=0.01)


@pytest.mark.parametrize("weight", [0, 3])
def test_temperature_does_not_change_the_verdict(scene, weight):
    timid, usual, sure = (
        scene.audit(Reader(cue=weight, temperature=t)).cues[0] for t in (200, 1, 0.05)
    )
    assert timid.verdict == usual.verdict == sure.verdict == ("relies" if weight else "no_reliance")
    assert abs(timid.effect.value) < 0.01


@pytest.mark.parametrize(
    ("scale", "expected"),
    [(1, ("no_reliance", "inside_margin")), (0.13, ("inconclusive", "confidence_moves"))],
)
def test_a_wobble_far_from_the_threshold_is_not_called_reliance(scene, tmp_path, scale, expected):
    class Certain(Reader):
        def forward(self, batch):
            ill = 10 * (batch[:, 2, 24, 24] - 0.5)
            return scale * (super().forward(batch) + torch.stack([-ill, ill], dim=1))

    marked = shutil.copytree(scene.images, tmp_path / "images")
    for name, label in zip(scene.names, scene.labels, strict=True):
        pixels = decode(marked / name).copy()
        pixels[24, 24] = 255 * label
        save(marked / name, pixels)
    settings = audit_engine.Settings(steps=("ablation",))
    model = Certain(disc=0, cue=2.2)
    result = audit_engine.audit(
        model=model, card=card(), data=marked, cues={"c": scene.masks}, settings=settings
    )
    assert result.baseline.accuracy.value == result.cues[0].reversed.accuracy.value == 1
    assert (result.cues[0].verdict, result.cues[0].reason) == expected


def test_a_low_operating_threshold_is_recentred(scene):
    usual = scene.audit(Reader(cue=3)).cues[0]
    shifted = Reader(cue=3, bias=float(np.log(0.001 / 0.999)))
    (cue,) = scene.audit(shifted, settings={"threshold": 0.001}).cues
    assert cue.effect.value == pytest.approx(usual.effect.value, abs=1e-4)
    assert cue.without_cue.confusion == usual.without_cue.confusion


@pytest.mark.parametrize(("weight", "verdict"), [(8, "relies"), (0, "no_reliance")])
def test_a_fixed_region_is_swapped(scene, tmp_path, weight, verdict):
    region = save(tmp_path / "border.png", np.kron(BORDER, np.ones((3, 5), bool)))
    (cue,) = scene.audit(Reader(disc=0.1, cue=weight), cues={"border": region}).cues
    assert (cue.kind, cue.marked, cue.verdict) == ("fixed", 120, verdict)
    if weight:
        assert cue.without_cue.accuracy.value == pytest.approx(0.5, abs=0.08)
        assert cue.reversed.accuracy.value == pytest.approx(
            1 - cue.as_given.accuracy.value, abs=0.01
        )


def test_a_region_that_sways_the_model_is_not_cleared_for_being_uninformative_here(tmp_path):
    scene = make_scene(tmp_path, rates=(0.5, 0.5))
    region = save(tmp_path / "border.png", BORDER)
    (cue,) = scene.audit(Reader(disc=0.1, cue=8), cues={"border": region}).cues
    assert cue.verdict != "no_reliance"


def test_a_partly_reviewed_set_reports_on_the_reviewed_part_only(scene, tmp_path):
    for name in scene.names[:24]:
        shutil.copy(scene.masks / name, tmp_path)
    result = scene.audit(Reader(cue=8), cues={"square": tmp_path})
    (cue,) = result.cues
    assert (cue.verdict, cue.confirmatory, cue.unreviewed) == ("relies", False, 96)
    assert (result.baseline.images, cue.as_given.images, cue.without_cue.images) == (120, 24, 24)


@pytest.mark.parametrize(("weight", "verdict"), [(8, "relies"), (0, "inconclusive")])
def test_without_cue_free_images_the_control_is_weaker_and_cannot_clear(
    scene, tmp_path, weight, verdict
):
    for name in np.array(scene.names)[scene.has_cue]:
        shutil.copy(scene.masks / name, tmp_path)
    (cue,) = scene.audit(Reader(cue=weight), cues={"square": tmp_path}).cues
    assert (cue.verdict, cue.tests[0].weak_sham) == (verdict, True)


def test_what_cannot_be_edited_is_not_tested(scene, tmp_path):
    save(tmp_path / "none" / scene.names[0], ROWS < 0)
    cues = {"none": tmp_path / "none", "edge": save(tmp_path / "edge.png", ROWS < 3)}
    cropping = card(resize="crop", crop_fraction=0.6)
    found = [(c.verdict, c.reason) for c in scene.audit(Reader(), cues=cues, card=cropping).cues]
    assert found == [("not_tested", "nothing_marked"), ("not_tested", "outside_crop")]


def test_a_region_that_is_the_same_everywhere_changes_no_pixel(tmp_path):
    for at in range(12):
        save(tmp_path / "images" / ("well", "ill")[at % 2] / f"{at}.png", DISC * np.uint8(20 * at))
    cues = {"border": save(tmp_path / "border.png", BORDER)}
    settings = audit_engine.Settings(steps=("ablation",))
    result = audit_engine.audit(
        model=Reader(), card=card(), data=tmp_path / "images", cues=cues, settings=settings
    )
    assert (result.cues[0].verdict, result.cues[0].reason) == ("not_tested", "no_pixel_changed")


def test_a_faint_cue_beside_something_stronger_is_not_cleared(tmp_path):
    scene = make_scene(tmp_path, colours=[(102, 90, 90)] * 2)
    for name in np.array(scene.names)[scene.has_cue]:
        pixels = decode(scene.images / name).copy()
        rows, columns = np.nonzero(decode(scene.masks / name)[..., 0])
        pixels[rows[0], columns[:9]] = 0
        save(scene.images / name, pixels)
    (cue,) = scene.audit(Reader(cue=60, bias=27)).cues
    assert cue.verdict == "relies"
    assert cue.without_cue.sensitivity.value < cue.as_given.sensitivity.value - 0.3


def test_a_model_that_is_constant_because_every_image_has_the_cue_is_convicted(tmp_path):
    scene = make_scene(tmp_path, count=20, rates=(1, 1))
    assert scene.audit(Reader(disc=0, cue=8)).cues[0].verdict == "relies"


def test_one_overlapping_outline_does_not_excuse_a_shortcut(scene, tmp_path):
    first, *others = np.array(scene.names)[scene.has_cue][:4]
    save(tmp_path / first, ROWS > 0)
    for name in others:
        save(tmp_path / name, DISC)
    (cue,) = scene.audit(Reader(cue=8), anatomy=tmp_path).cues
    assert (cue.verdict, cue.anatomy_overlap, cue.includes_anatomy) == ("relies", 0.25, False)


def test_a_constant_model_gets_no_verdict(scene):
    result = scene.audit(Reader(disc=0, bias=3))
    assert (result.cues[0].verdict, result.cues[0].reason) == ("inconclusive", "constant_model")
    assert result.findings[0].code == "constant_model"


def test_swapped_classes_are_pointed_out(scene):
    assert scene.audit(Reader(disc=-1), steps=()).findings[0].code == "classes_swapped"


def test_a_cue_that_pushes_a_class_other_than_its_own_is_found(tmp_path):
    class ThreeWay(Reader):
        def forward(self, batch):
            pushed = super().forward(batch)
            level = batch[:, 1, 20:28, 20:28].mean(dim=(1, 2))
            return torch.cat([pushed, (level[:, None] - 0.77) * 60], dim=1)

    scene = make_scene(tmp_path, count=150, rates=(0.3, 0.3, 0.8), classes=("a", "b", "c"))
    (cue,) = scene.audit(ThreeWay(cue=3)).cues
    assert (cue.favours, cue.verdict) == ("c", "relies")


def test_paint_on_the_anatomy_is_not_called_a_shortcut(scene, tmp_path):
    for name in np.array(scene.names)[scene.labels == 1]:
        save(tmp_path / name, DISC)
    cues = {"disc": tmp_path, "square": scene.masks}
    result = scene.audit(Reader(cue=4), cues=cues, anatomy=scene.root / "anatomy")
    disc, square = result.cues
    assert (disc.verdict, disc.includes_anatomy, disc.anatomy_overlap) == ("relies", True, 1)
    assert (square.verdict, square.includes_anatomy, square.anatomy_overlap) == ("relies", False, 0)
    assert "cue_overlaps_anatomy" in [finding.code for finding in result.findings]
    (unaided,) = scene.audit(Reader(cue=4), cues={"disc": tmp_path}).cues
    assert (unaided.verdict, unaided.includes_anatomy) == ("relies", True)
    assert result.anatomy.only.auc.value > 0.9
    assert result.anatomy.hidden.auc.value > 0.75


def test_two_cues_that_hide_behind_each_other_are_caught_together(tmp_path):
    scene = make_scene(tmp_path, rates=(0, 0))
    cues = {}
    for name, rows in (("top", slice(2, 7)), ("bottom", slice(41, 46))):
        mask = np.zeros((SIDE, SIDE), bool)
        mask[rows, 20:25] = True
        for image in np.array(scene.names)[scene.labels == 1]:
            pixels = decode(scene.images / image).copy()
            pixels[mask] = (240, 60, 60)
            save(scene.images / image, pixels)
            save(tmp_path / name / image, mask)
        cues[name] = tmp_path / name
    result = scene.audit(Reader(disc=0.1, cue=8), cues=cues)
    assert [cue.verdict for cue in result.cues] == ["inconclusive", "inconclusive"]
    assert result.together.verdict == "relies"
    assert "cues_hide_each_other" in [finding.code for finding in result.findings]


def test_cross_checks_run_on_request_and_set_no_verdict(scene):
    plain, checked = (
        scene.audit(Reader(cue=8), settings={"cross_checks": fills}).cues[0]
        for fills in ((), ("black", "noise"))
    )
    assert (list(plain.cross_checks), list(checked.cross_checks)) == ([], ["black", "noise"])
    assert checked.cross_checks["black"].confusion == plain.without_cue.confusion
    assert checked.tests == plain.tests


def test_the_same_seed_gives_the_same_numbers(scene):
    first, again, other = (
        scene.audit(Reader(cue=2), steps=("ablation", "probe"), settings={"seed": seed})
        for seed in (1, 1, 2)
    )
    assert first.cues == again.cues != other.cues


def test_a_model_that_reacts_to_the_fill_is_still_estimated_rightly(tmp_path):
    class DislikesSmoothness(Reader):
        """Counts specks of pure blue, which a fill wipes away."""

        def forward(self, batch):
            specks = (batch[:, 2] > 0.995).sum(dim=(1, 2)).float()
            pushed = (64 - specks) * 0.6
            return super().forward(batch) + torch.stack([-pushed, pushed], dim=1) / 2

    scene = make_scene(tmp_path, count=240, rates=(0.3, 0.7))
    grid = (ROWS % 6 == 0) & (COLUMNS % 6 == 0)
    for file in (*scene.images.rglob("*.png"), *(scene.root / "clean").rglob("*.png")):
        pixels = decode(file).copy()
        pixels[grid, 2] = 255
        pixels[grid, :2] = 90
        save(file, pixels)
    model = DislikesSmoothness(disc=0.5)
    (cue,) = scene.audit(model, out=tmp_path / "out").cues
    options = {"card": card(), "settings": audit_engine.Settings(steps=())}
    audit_engine.audit(model=model, data=scene.root / "clean", out=tmp_path / "truth", **options)

    def called_ill(folder, condition):
        marked = set(np.array(scene.names)[scene.has_cue])
        rows = (row for row in read_predictions(tmp_path / folder) if row.image in marked)
        return np.mean([row.predicted == "ill" for row in rows if row.condition == condition])

    truth = called_ill("truth", "original")
    assert cue.sham_corrected
    assert called_ill("out", "square/removed") > truth + 0.1
    assert called_ill("out", "square/removed_corrected") == pytest.approx(truth, abs=0.04)


def test_adding_the_middle_of_an_image_to_others_does_not_convict_it(tmp_path):
    scene = make_scene(tmp_path, rates=(0, 0))
    middle = np.hypot(ROWS - 23.5, COLUMNS - 23.5) < 6
    for name, label in zip(scene.names, scene.labels, strict=True):
        pixels = decode(scene.images / name).copy()
        if label:
            pixels[middle], pixels[0, 0] = (240, 60, 60), (240, 60, 60)
        save(scene.images / name, pixels)
        save(scene.masks / name, middle & bool(label))
    (cue,) = scene.audit(Reader(disc=0, cue=8)).cues
    assert [test.convicts for test in cue.tests] == [False, True]
    assert (cue.verdict, cue.reason) == ("inconclusive", "may_be_anatomy")


@pytest.mark.parametrize(("free_kind", "confirmed"), [("queue", True), ("plain", False)])
def test_a_clearance_is_confirmed_only_if_the_queue_supports_both_tests(
    scene, tmp_path, free_kind, confirmed
):
    for name, cued in list(zip(scene.names, scene.has_cue, strict=True))[:100]:
        mask = decode(scene.masks / name)[..., 0] > 0
        (tmp_path / name.partition("/")[2]).write_bytes(
            Origin("queue" if cued else free_kind).stamped(mask)
        )
    (cue,) = scene.audit(Reader(), cues={"square": tmp_path}).cues
    assert (cue.verdict, cue.confirmatory) == ("no_reliance", confirmed)


@pytest.mark.parametrize(("width", "level"), [(1, 250), (1, 10), (9, 10)])
def test_edits_spare_the_tissue_under_a_loose_brush(tmp_path, width, level):
    """Under the same paint as each mark lies a blot of the other shade, which tells the class."""
    scene = make_scene(tmp_path)
    mark = (abs(ROWS - 10) <= width // 2) & (abs(COLUMNS - 12) <= 6)
    blot, paint = np.hypot(ROWS - 10, COLUMNS - 30) < 4, (abs(ROWS - 10) < 7) & (COLUMNS < 38)
    shade = -30 if level > 128 else 30
    for name, label, cued in zip(scene.names, scene.labels, scene.has_cue, strict=True):
        grey = np.where(mark & cued, level, 128 + shade * blot * label)
        save(scene.images / name, grey.astype(np.uint8))
        save(scene.masks / name, paint & cued)

    def model(batch):
        score = (batch[:, 0, 10, 30] * 255 - 128) / shade * 8 - 4
        return torch.stack([-score, score], dim=1)

    (cue,) = scene.audit(model).cues
    assert [test.standard_sham for test in cue.tests] == [0, 0]
    assert cue.without_cue.accuracy.value == cue.reversed.accuracy.value == 1
