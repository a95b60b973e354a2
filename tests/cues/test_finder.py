import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from audit_engine.base.errors import InputError
from audit_engine.cues import bright_lines
from audit_engine.cues.patch_probe import PatchLabels, PatchProbe, refined_outline
from audit_engine.cues.recurring import recurring_things
from audit_engine.data.folders import load_images
from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import close_up_box
from audit_engine.inference.cache import cache_size, clear_cache
from audit_engine.inference.patch_features import PatchFeatures
from audit_engine.inference.sample import Sample
from audit_engine.models import patch_backbone
from audit_engine.models.dinov2 import Backbone
from audit_engine.project.mask_folder import MaskSummary
from audit_engine.project.review_pages import FREE_SAMPLE, PAGE, next_page, pages_left

GRID, WIDTH = (12, 12), 24


def image_with(random, places):
    """Patches of noise, of which those at `places` share a feature."""
    patches, mask = random.normal(size=(*GRID, WIDTH)).astype(np.float32), np.zeros(GRID, bool)
    for place in places:
        mask[place] = True
    patches[mask, :6] += 4
    return patches, mask


def test_the_backbone_gives_what_its_publishers_code_does(backbone):
    from transformers import AutoModel

    pixels = np.random.default_rng(0).integers(0, 255, (392, 392, 3), np.uint8)
    scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    batch = torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)[None]
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(patch_backbone.NAME)(batch, output_hidden_states=True)
    ours = Backbone().describe(pixels).ravel()
    # The two libraries shrink the position embedding a little differently.
    assert np.corrcoef(ours, theirs.hidden_states[6][0, 1:].ravel())[0, 1] > 0.99


def test_another_file_is_never_installed_as_the_backbone(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(InputError, match="checksum differs"):
        patch_backbone.install(tmp_path)
    assert not patch_backbone.is_installed()


def test_features_are_computed_once_and_cleared_with_the_cache(backbone, scene):
    samples = [Sample(load_images(scene.images), 0)]
    ((_, first),) = PatchFeatures().of(samples)
    exact = Backbone().describe(samples[0].images.pixels(0))
    assert (np.abs(first - exact) <= np.ptp(exact, axis=(0, 1)) / 400).all()
    patch_backbone.weights_file().unlink()
    ((_, second),) = PatchFeatures().of(samples)
    assert np.array_equal(first, second)
    assert cache_size() > 300_000
    clear_cache()
    assert PatchFeatures().missing(samples) == samples


def test_the_probe_needs_no_cue_free_image():
    random = np.random.default_rng(0)
    painted = [image_with(random, [tuple(random.integers(12, size=2))]) for _ in range(6)]
    probe = PatchProbe.fit([(p, PatchLabels.of(GRID, mask, mask)) for p, mask in painted], 0)
    marked, mask = image_with(random, [(3, 4)])
    assert (
        probe.score(probe.logits(marked))
        > 0.5
        > probe.score(probe.logits(image_with(random, [])[0]))
    )
    assert probe.zone(probe.logits(marked))[mask].all()


def test_examples_that_share_nothing_do_not_make_it_find_the_cue_everywhere():
    random = np.random.default_rng(0)
    stroke = image_with(random, [(row, 3) for row in range(12)])[1]
    labels = [PatchLabels.of(GRID, stroke, stroke)] * 4 + [PatchLabels.of(GRID)] * 30
    probe = PatchProbe.fit([(image_with(random, [])[0], each) for each in labels], 0)
    scores = [probe.score(probe.logits(image_with(random, [])[0])) for _ in range(100)]
    assert np.mean(np.array(scores) > 0.5) < 0.3


def test_paint_over_everything_is_refused():
    everything = np.ones(GRID, bool)
    example = (
        image_with(np.random.default_rng(0), [])[0],
        PatchLabels.of(GRID, everything, everything),
    )
    with pytest.raises(InputError, match="covers nearly all"):
        PatchProbe.fit([example] * 4, 0)


def test_an_outline_follows_a_fine_mark_at_full_size_even_out_of_its_patches():
    pixels, zone = np.full((2000, 2000, 3), 150, np.uint8), np.zeros((28, 28), bool)
    pixels[1000:1003, 690:1040] = 40
    zone[11:17, 10:14] = True
    mask = refined_outline(pixels, zone)
    assert mask[1000:1003, 690:1040].all()
    assert not mask[:930].any()
    assert not mask[1075:].any()


def test_calipers_on_speckle_are_outlined_without_the_lesion():
    speckle = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 55, (448, 448)), (0, 0), 1.2)
    lesion = np.hypot(*(np.indices(speckle.shape) - 224)) < 70
    crosses = np.zeros(speckle.shape, np.uint8)
    for across in (154, 294):
        cv2.drawMarker(crosses, (across, 224), 1, cv2.MARKER_CROSS, 21, 2)
    clean, marked, smooth = (
        np.dstack([np.where(marks, 250, grey).clip(0, 255).astype(np.uint8)] * 3)
        for grey, marks in (
            (speckle + 110 - 80 * lesion, False),
            (speckle + 110 - 80 * lesion, crosses),
            (110 - 80 * lesion, crosses),
        )
    )
    zone = np.zeros((28, 28), bool)
    zone[9:19, 8:20] = True
    found = [bright_lines.are_under(zone, each) for each in (marked, clean, smooth)]
    assert found == [True, False, False]
    mask = bright_lines.outline(marked, zone, reach=1)
    assert mask[crosses > 0].all()
    assert mask[lesion].mean() < 0.1 < 0.9 < refined_outline(marked, zone)[lesion].mean()


def test_a_rare_thing_that_recurs_is_found_with_its_places():
    random = np.random.default_rng(0)
    images = [image_with(random, [(at % 12, 5)] * (at % 2)) for at in range(40)]
    first = recurring_things([patches for patches, _ in images], 4, 0)[0]
    typical = list(first.zones.items())[:12]
    assert all(zone[images[at][1]].sum() == 1 for at, zone in typical)


@given(st.tuples(*[st.integers(1, 60)] * 2), st.integers(0, 10**6), st.floats(0.5, 2))
def test_a_close_up_holds_all_of_its_mask(shape, seed, proportions):
    mask = np.random.default_rng(seed).random(shape) < 3 / np.prod(shape)
    assert mask[close_up_box(mask, proportions)].sum() == mask.sum()


@given(st.lists(st.floats(0, 1), max_size=150))
def test_review_starts_with_doubt_samples_the_free_and_shows_each_image_once(scores):
    masks = {
        str(at): MaskSummary(score > 0.5, "", Origin("proposed", score))
        for at, score in enumerate(scores)
    }
    stages, shown, promised = [], [], []
    while page := next_page(masks, {}, stages.count("doubtful"), len(masks)):
        assert 0 < len(page.names) <= PAGE
        if page.stage == "rest" and any(m.is_open and not m.marked for m in masks.values()):
            assert sum(m.origin.sampled == "free" for m in masks.values()) >= FREE_SAMPLE
        promised.append(pages_left(masks, page, stages.count("doubtful")))
        stages.append(page.stage)
        shown += page.names
        for name in page.names:
            origin = Origin("queue", sampled=page.stage * (page.stage in ("found", "free")))
            assert origin.sampled in ("", "found" if masks[name].marked else "free")
            masks[name] = MaskSummary(masks[name].marked, "", origin)
    needed = len(stages) - stages.count("rest")
    assert all(at + pages >= needed for at, pages in enumerate(promised))
    assert promised[needed:] == [0] * stages.count("rest")
    assert sorted(shown) == sorted(masks)
    assert stages == sorted(stages, key=["doubtful", "found", "free", "rest"].index)
    assert (stages[:1] == ["doubtful"]) == any(0.2 < score < 0.85 for score in scores)
