"""Pictures of masks, in any colours and under any names, give the pixels that were marked."""

import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

from audit_engine import InputError
from audit_engine.base.errors import LabelError
from audit_engine.data.folders import load_images
from audit_engine.data.mask_files import load_cue
from audit_engine.data.mask_pictures import look_at
from audit_engine.data.scan import list_images
from audit_engine.project.mask_transfer import read_for_import
from audit_engine.project.project import Project
from audit_engine.schema.sources import MaskSource
from audit_engine.spec import AuditSpec
from tests.data.rulers import (
    HEIGHT,
    LESION,
    NAMES,
    RULER,
    WIDTH,
    assert_ruler,
    box,
    photograph,
    put,
    read,
    saved_images,
)
from tests.scenes import Reader, card, save


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return saved_images(tmp_path_factory.mktemp("images"))


def painted(background, ruler, lesion=None):
    """Return the first two images' masks in these colours."""
    masks = []
    for shown in (RULER, np.zeros_like(RULER)):
        pixels = np.full((HEIGHT, WIDTH, *np.shape(background)), background, np.uint8)
        pixels[shown], pixels[LESION] = ruler, background if lesion is None else lesion
        masks.append(pixels)
    return masks


def save_masks(folder, masks, form="scan ({}).png"):
    for at, pixels in enumerate(masks, 1):
        save(folder / form.format(at), pixels)
    return folder


SPECKLE = np.random.default_rng(0).integers(0, 4, (HEIGHT, WIDTH), np.uint8)


@pytest.mark.parametrize(
    ("masks", "background"),
    [
        (painted(0, 1), "black"),
        (painted(255, 0), "white"),
        (painted((255, 255, 255), (255, 0, 0)), "white"),
        (painted(9, 250), "faint"),
        (painted(1, 2), "faint"),
        (painted((68, 1, 84), (253, 231, 37)), "faint"),
        ([each + SPECKLE for each in painted(0, 250)], "faint"),
    ],
)
def test_the_region_is_what_stands_out_from_the_background(images, tmp_path, masks, background):
    assert_ruler(read(images, save_masks(tmp_path, masks)))
    assert load_cue(MaskSource.at("ruler", tmp_path), images).background == background


def test_mostly_white_masks_with_no_blank_one_are_asked_about(images, tmp_path):
    folder = save_masks(tmp_path / "m", painted(255, 0)[:1])
    with pytest.raises(LabelError, match="black on white"):
        read(images, folder)
    assert np.array_equal(read(images, tmp_path / "m#black")[1], RULER)
    assert np.array_equal(read(images, tmp_path / "m#white")[1], ~RULER)


def test_colours_are_told_apart_by_a_label_map_or_asked_about(images, tmp_path):
    folder = tmp_path / "SegmentationClass"
    save_masks(folder, painted((0, 0, 0), (200, 0, 0), (0, 200, 0)))
    with pytest.raises(LabelError, match='"green 0 200 0", "red 200 0 0"'):
        read(images, folder)
    assert_ruler(read(images, tmp_path / "SegmentationClass#red"))
    put(
        tmp_path / "labelmap.txt",
        "# label:rgb\nbackground:0,0,0::\nlesion:0,200,0::\nruler:200,0,0::",
    )
    save_masks(tmp_path / "SegmentationObject", painted(0, 1, 2))
    for path in (tmp_path, folder):
        assert_ruler(read(images, path))
    assert_ruler(read(images, save_masks(folder, painted(0, 2, 1))))


@pytest.mark.parametrize("form", ["{1}/scan ({0}).png", "scan ({0})_{1}_mask.png"])
def test_masks_of_several_things_are_chosen_by_folder_or_name(images, tmp_path, form):
    save_masks(tmp_path, painted(0, 255), form.format("{}", "ruler"))
    save_masks(tmp_path, painted(0, 0, 255), form.format("{}", "lesion"))
    assert_ruler(read(images, tmp_path))
    with pytest.raises(LabelError, match='"lesion", "ruler"'):
        read(images, tmp_path, "scale")


def test_masks_beside_their_images_are_joined(tmp_path):
    for at, name in enumerate(NAMES):
        save(tmp_path / f"{name}.png", photograph(at))
    save(tmp_path / f"{NAMES[0]}_mask.png", RULER & box(0, 0, 20, 40))
    save(tmp_path / f"{NAMES[0]}_mask_1.png", RULER & box(20, 0, 80, 40))
    save(tmp_path / f"{NAMES[1]}-Mask.png", RULER & False)
    assert_ruler(read(load_images(tmp_path), tmp_path))


def test_a_folder_that_yields_nothing_is_an_error(images, tmp_path):
    for folder in (tmp_path, images.folder):
        with pytest.raises(InputError, match="There are no masks"):
            read(images, folder)
    with pytest.raises(InputError, match="photographs, not masks"):
        read(images, save_masks(tmp_path, [photograph()]))
    with pytest.raises(InputError, match="photographs, not masks"):
        read(images, tmp_path / "scan (1).png")


def test_a_mask_far_larger_than_its_image_is_refused(images, tmp_path):
    Image.new("1", (10_400, 5_200)).save(tmp_path / "scan (1).png")
    with pytest.raises(InputError, match="more than 50 megapixels"):
        read(images, tmp_path)


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
@pytest.mark.parametrize("blur", [0.6, 4, 12])
def test_a_soft_mask_is_no_photograph_and_has_one_colour(form, blur):
    mask = Image.fromarray(np.kron(RULER | LESION, np.ones((4, 4))).astype(np.uint8) * 255)
    mask.filter(ImageFilter.GaussianBlur(blur)).save(content := io.BytesIO(), form)
    look = look_at(content.getvalue())
    assert (look.is_photo, look.colours) == (False, ())


def test_real_images_are_photographs_and_their_masks_are_not(shared):
    for name in ("skin-isic", "breast-ultrasound", "chest-two-sources"):
        folder = shared / "data" / name
        for file in list_images(folder).names[::40]:
            is_mask = "mask" in file or "segmentation" in file
            assert look_at((folder / file).read_bytes()).is_photo != is_mask, file


def test_labels_that_never_share_an_image_are_still_told_apart(images, tmp_path):
    masks = [painted(0, 1)[0], painted(0, 0, 2)[1]]
    with pytest.raises(LabelError, match='"value 1", "value 2"'):
        read(images, save_masks(tmp_path / "m", masks))
    assert_ruler(read(images, tmp_path / "m#value 1"))
    put(tmp_path / "m/_classes.csv", "Pixel Value, Class\n0, background\n1, ruler\n2, lesion")
    assert_ruler(read(images, tmp_path / "m"))
    save(tmp_path / "f/scale/scan (1).png", RULER)
    save(tmp_path / "f/ink/scan (2).png", LESION)
    with pytest.raises(LabelError, match='"ink", "scale"'):
        read(images, tmp_path / "f")


def test_a_mask_under_any_word_beside_its_image_is_no_image(tmp_path):
    for at, name in enumerate(NAMES):
        save(tmp_path / f"{name}.png", photograph(at))
    save(tmp_path / f"{NAMES[0]}_flipped.png", photograph()[:, ::-1])
    save(tmp_path / f"{NAMES[0]}_tumour.png", RULER)
    save(tmp_path / f"{NAMES[1]}_tumour.png", RULER & False)
    images = load_images(tmp_path)
    assert len(images) == 4
    assert load_cue(MaskSource.at("tumour", tmp_path), images).marked.sum() == 1


def test_anatomy_that_fills_an_image_is_not_inverted_whatever_its_name(images, tmp_path):
    folder = save_masks(tmp_path / "m", painted(255, 0))
    project = Project.create(tmp_path / "project")
    lungs = project.new_cue("lungs", "anatomy")
    with pytest.raises(LabelError, match="black on white"):
        read_for_import(lungs, folder, images)
    assert read_for_import(lungs, folder, images, label="white")[1].marked.sum() == 2
    spec = AuditSpec.of(model=Reader(), card=card(), data=images.folder, cues={}, anatomy=folder)
    with pytest.raises(LabelError, match="black on white"):
        load_cue(spec.anatomy, images)
