import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from audit_engine import InputError
from audit_engine.cues import fills
from audit_engine.cues.inpainting import inpaint
from audit_engine.cues.insertion import transplant
from audit_engine.cues.refined_mask import RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.folders import load_images
from audit_engine.data.mask_files import load_cue
from audit_engine.data.mask_matching import chosen_claims, match_masks
from audit_engine.data.masks import decode_mask, encode_mask, fit_mask, moved
from audit_engine.schema.sources import MaskSource
from tests.scenes import save

shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))
masks = arrays(bool, shapes)


@given(masks)
def test_a_mask_survives_its_file(mask):
    assert np.array_equal(decode_mask(encode_mask(mask)), mask)


@given(masks, shapes)
def test_resizing_never_empties_a_mask(mask, shape):
    assert fit_mask(mask, shape).any() == mask.any()


@given(masks.filter(np.any))
def test_a_moved_mask_never_touches_the_cue(mask):
    assert not (moved(mask, mask)[0] & mask).any()


@given(masks.filter(np.any), st.sampled_from([inpaint, *fills.CROSS_CHECKS.values()]))
def test_a_fill_changes_nothing_beyond_the_mask(mask, fill):
    pixels = np.random.default_rng(0).integers(0, 255, (*mask.shape, 3), np.uint8)
    outside = ~mask
    assert np.array_equal(fill(pixels, mask)[outside], pixels[outside])


@pytest.mark.parametrize("side", [100, 1500])
@pytest.mark.parametrize("corner", [0, 0.4])
def test_inpainting_leaves_no_trace_of_a_cue_even_at_the_edge(side, corner):
    clean = np.full((side, side, 3), (200, 150, 130), np.uint8)
    mask = np.zeros((side, side), bool)
    start = round(corner * side)
    mask[start : start + side // 5, start : start + side // 5] = True
    cued = np.where(mask[..., None], 0, clean).astype(np.uint8)
    assert np.abs(inpaint(cued, mask).astype(int) - clean).max() <= 1


@pytest.mark.parametrize(("ticks", "body"), [(150, 0), (150, 18), (5, 0)])
def test_a_refined_mask_takes_all_of_a_cue_and_little_else(ticks, body):
    cue = np.zeros((200, 200), np.uint8)
    cue[20:50, 20:120] = body
    cue[25:45, 24:120:12] = ticks
    paint = np.zeros((200, 200), bool)
    paint[5:70, 5:150] = True
    refined = RefinedMask.of(np.stack([200 - cue] * 3, axis=2), Region((encode_mask(paint),)))
    tight = refined.tight.mask(paint.shape)
    assert tight[cue > 0].mean() > 0.99
    assert tight.sum() < 0.4 * paint.sum()


def test_a_transplant_brings_the_cue_and_not_the_donors_skin():
    host, donor = np.full((60, 60, 3), 200, np.uint8), np.full((60, 60, 3), 120, np.uint8)
    donor[20:24, 20:40] = 10
    mask = np.zeros((60, 60), bool)
    mask[12:32, 12:48] = True
    expected = host.copy()
    expected[20:24, 20:40] = 200 * 10 / 120
    assert np.abs(transplant(host, donor, mask).astype(int) - expected).max() <= 6


def matched(files, images):
    return chosen_claims(MaskSource("cue", None, False), match_masks(files, images), images)


def test_masks_match_by_path_then_by_a_unique_stem():
    images = ["a/1.jpg", "b/1.jpg", "b/2.jpg", "b/3.jpg", "b/4.jpg"]
    files = ["b/1.png", "2.png", "3_segmentation.png", "test/b/4.jpg.png", "9.png"]
    assert matched(files, images) == {at: [file] for at, file in enumerate(files[:4], 1)}


@pytest.mark.parametrize(
    ("files", "message"), [(["1.png"], "several images"), (["2.png", "2.bmp"], "Several masks")]
)
def test_an_ambiguous_match_is_an_error(files, message):
    with pytest.raises(InputError, match=message):
        matched(files, ["a/1.jpg", "b/1.jpg", "b/2.jpg"])


@pytest.fixture
def load(tmp_path):
    for name in "123":
        save(tmp_path / "images" / "a" / f"{name}.png", np.zeros((20, 40), np.uint8))
    (tmp_path / "masks").mkdir()
    dataset = load_images(tmp_path / "images")
    return lambda: load_cue(MaskSource.at("c", tmp_path / "masks"), dataset)


def test_no_mask_is_not_the_same_as_an_empty_mask(tmp_path, load):
    save(tmp_path / "masks" / "1.png", np.eye(10, 20, dtype=np.uint8))
    save(tmp_path / "masks" / "2.png", np.zeros((20, 40), np.uint8))
    cue = load()
    assert cue.marked.tolist() == [True, False, False]
    assert cue.free.tolist() == [False, True, False]


def test_masks_with_a_coloured_background_are_refused(tmp_path, load):
    save(tmp_path / "masks" / "1.png", np.full((20, 40, 3), (68, 1, 84), np.uint8))
    with pytest.raises(InputError, match="must be black"):
        load()


def test_a_mask_does_not_attach_to_a_namesake_in_another_class_folder():
    assert match_masks(["a/1.png"], ["a/2.jpg", "b/1.jpg"]) == {}


def test_a_turned_mask_is_refused(tmp_path, load):
    save(tmp_path / "masks" / "1.png", np.ones((40, 20), np.uint8))
    with pytest.raises(InputError, match="cannot be lined up"):
        load()


def test_a_damaged_mask_is_not_read_as_empty(tmp_path, load):
    (tmp_path / "masks" / "1.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"1\.png cannot be read"):
        load()
