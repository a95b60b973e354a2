"""Masks and annotations as tools export them give the pixels that were marked."""

import contextlib
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from pycocotools import mask as coco

import audit_engine
from audit_engine import InputError
from audit_engine.base.errors import LabelError
from audit_engine.data.folders import load_images
from audit_engine.data.mask_files import load_cue
from audit_engine.data.mask_pictures import look_at
from audit_engine.data.scan import list_images
from audit_engine.schema.sources import MaskSource
from audit_engine.workflows.repeat import repeat_audit
from tests.scenes import card, save

HEIGHT, WIDTH = 40, 80
NAMES = ("well/scan (1)", "ill/scan (2)", "ill/scan (3)")
"""The first shows the ruler and a lesion, the second only a lesion, and the third is unreviewed."""


def box(left, top, right, bottom):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[top:bottom, left:right] = True
    return mask


RULER, LESION = box(8, 4, 28, 12), box(40, 20, 60, 36)
CORNERS = [(8, 4), (28, 4), (28, 12), (8, 12)]


def photograph(seed=0):
    pixels = np.random.default_rng(seed).normal(120, 30, (HEIGHT, WIDTH)).clip(0, 255)
    pixels[:, :30] = 0
    return pixels.astype(np.uint8)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for at, name in enumerate(NAMES):
        save(folder / f"{name}.png", photograph(at))
    return load_images(folder)


def read(images, path, name="ruler"):
    """Return each reviewed image's mask, by the number in its name."""
    cue = load_cue(MaskSource.at(name, path), images)
    empty = np.zeros((HEIGHT, WIDTH), bool)
    return {
        int(case.name[-6]): cue.regions[at].mask(empty.shape) if at in cue.regions else empty
        for at, case in enumerate(images.cases)
        if cue.reviewed[at]
    }


def assert_ruler(found):
    assert found.keys() == {1, 2}
    assert np.array_equal(found[1], RULER)
    assert not found[2].any()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def runs(mask):
    edges = np.flatnonzero(np.diff(np.r_[False, mask.ravel()]))
    return np.diff(np.r_[0, edges, mask.size]).tolist()


def packed_runs(mask):
    counts = coco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    return {"size": [HEIGHT, WIDTH], "counts": counts}


def coco_file(ruler, name=lambda at: f"scan ({at}).png"):
    return {
        "categories": [{"id": 7, "name": "lesion"}, {"id": 3, "name": "Ruler"}],
        "images": [
            {"id": at, "file_name": name(at), "height": HEIGHT, "width": WIDTH} for at in (1, 2)
        ],
        "annotations": [
            {"image_id": 1, "category_id": 3, **ruler},
            *({"image_id": str(at), "category_id": 7, "bbox": [40, 20, 20, 16]} for at in (1, 2)),
        ],
    }


BOX = {"bbox": [8, 4, 20, 8]}


@pytest.mark.parametrize(
    "ruler",
    [
        {"segmentation": [[each for corner in CORNERS for each in corner]], "bbox": [0, 0, 1, 1]},
        {"segmentation": [], **BOX},
        {"segmentation": [[8, 4, 20, 8]], **BOX},
        {"segmentation": {"size": [HEIGHT, WIDTH], "counts": runs(RULER.T)}},
        {"segmentation": packed_runs(RULER)},
        {"bbox": [14, -2, 8, 20], "attributes": {"rotation": 90}},
    ],
)
def test_coco_as_a_file_or_beside_copies_of_the_images(images, tmp_path, ruler):
    file = put(tmp_path / "annotations/instances.json", coco_file(ruler))
    save(tmp_path / "scan (1).png", photograph())
    for path in (file, tmp_path):
        assert_ruler(read(images, path))


@pytest.mark.parametrize(
    "name",
    [
        "C:\\data\\scan ({}).jpg",
        "images/0a1b2c3d-scan_{}.png",
        "scan-{}-_png.rf.9f8e7d6c5b4a.jpg",
    ],
)
def test_names_that_a_tool_has_changed_still_match(images, tmp_path, name):
    assert_ruler(read(images, put(tmp_path / "a.json", coco_file(BOX, name.format))))


def test_augmented_copies_are_not_laid_over_each_other(images, tmp_path):
    file = put(tmp_path / "a.json", coco_file(BOX, "scan-1-_png.rf.ab{}.jpg".format))
    with pytest.raises(InputError, match="no augmentation"):
        read(images, file)


def test_the_label_is_the_cues_name_or_is_asked_for(images, tmp_path):
    file = put(tmp_path / "a.json", coco_file(BOX))
    with pytest.raises(LabelError, match='nothing as "scale"') as asked:
        read(images, file, "scale")
    assert asked.value.choices == ("Ruler", "lesion")
    assert_ruler(read(images, tmp_path / "a.json#ruler", "scale"))
    for both in ("all", "lesion,ruler"):
        assert np.array_equal(read(images, tmp_path / f"a.json#{both}")[1], RULER | LESION)
    unused = coco_file(BOX)
    del unused["annotations"][0]
    with pytest.raises(LabelError):
        read(images, put(file, unused))
    assert load_cue(MaskSource.at("mole", file), images).assumed_label == "lesion"


def test_an_audit_from_annotations_repeats(images, tmp_path):
    put(tmp_path / "a.json", coco_file(BOX))
    given = {"card": card(), "data": images.folder, "out": tmp_path / "out"}
    put(tmp_path / "model.py", "from tests.scenes import Reader\nmodel = Reader()")
    result = audit_engine.audit(
        model=tmp_path / "model.py",
        trust_model=True,
        cues={"scale": f"{tmp_path}/a.json#ruler"},
        settings=audit_engine.Settings(steps=("ablation",)),
        **given,
    )
    assert (result.cues[0].marked, result.cues[0].free) == (1, 1)
    assert repeat_audit(tmp_path / "out", {}, trusted=True).matches


@pytest.mark.parametrize("ruler", ["1 0.225 0.2 0.25 0.2", "1 .1 .1 .35 .1 .35 .3 .1 .3 0.9"])
@pytest.mark.parametrize(
    "names",
    [("data.yaml", "names: {0: lesion, 1: ruler}"), ("labels/classes.txt", "lesion\r\nruler")],
)
def test_yolo(images, tmp_path, ruler, names):
    put(tmp_path / names[0], names[1])
    put(tmp_path / "README.txt", "2 classes")
    put(tmp_path / "labels/scan (1).txt", f"0 0.6 0.7 0.25 0.4\n{ruler}\n")
    save(tmp_path / "images/scan (2).png", photograph())  # With no labels, it is background.
    assert_ruler(read(images, tmp_path))
    put(tmp_path / "labels/scan (2).txt", "")
    assert_ruler(read(images, tmp_path / "labels"))
    put(tmp_path / "labels/scan (2).txt", "1 18 8 20 8")
    with pytest.raises(InputError, match="not fractions of the image"):
        read(images, tmp_path)


@pytest.mark.parametrize(
    "ruler",
    [
        '<box label="ruler" xtl="8" ytl="4" xbr="28" ybr="12"/>',
        '<box label="ruler" xtl="14" ytl="-2" xbr="22" ybr="18" rotation="90"/>',
        '<polygon label="ruler" points="8,4;28,4;28,12;8,12"/>',
        '<mask label="ruler" left="6" top="4" width="22" height="8" '
        f'rle="{str(runs(RULER[4:12, 6:28]))[1:-1]}"/>',
    ],
)
def test_cvat(images, tmp_path, ruler):
    lesion = '<ellipse label="lesion" cx="50" cy="28" rx="10" ry="8"/><tag label="ruler"/>'
    each = '<image name="{}.png" width="80" height="40">{}</image>'
    content = each.format(NAMES[0], ruler + lesion) + each.format(NAMES[1], lesion)
    file = put(tmp_path / "annotations.xml", f"<annotations>{content}</annotations>")
    assert_ruler(read(images, file))
    assert read(images, file, "lesion")[2].sum() == pytest.approx(np.pi * 80, rel=0.05)


@pytest.mark.parametrize("by_own_name", [True, False])
def test_pascal_voc_with_a_stale_name_or_no_size(images, tmp_path, by_own_name):
    sides = "<xmin>9</xmin><ymin>5</ymin><xmax>28.0</xmax><ymax>12</ymax>"
    item = f"<object><name>{{}}</name><bndbox>{sides}</bndbox></object>"
    for at, label in ((1, "ruler"), (2, "lesion")):
        own, recorded = (f"scan ({at})", "scan (3)") if by_own_name else (f"x{at}", f"scan ({at})")
        head = f"<filename>{recorded}.png</filename><size><width>0</width><height>0</height></size>"
        put(tmp_path / f"{own}.xml", f"<annotation>{head}{item.format(label)}</annotation>")
    assert_ruler(read(images, tmp_path))


def brush(mask):
    """Pack a mask as Label Studio does: a header, then runs with a 16-bit count."""
    bits = f"{4 * mask.size:032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for at, count in enumerate(runs(mask)):
        bits += f"111{4 * count - 1:016b}{255 * (at % 2):08b}"
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    "ruler",
    [
        {"x": 10, "y": 10, "width": 25, "height": 20, "rectanglelabels": ["ruler"]},
        {"x": 35, "y": 10, "width": 10, "height": 50, "rotation": 90, "labels": ["ruler"]},
        {"points": [[x / 0.8, y / 0.4] for x, y in CORNERS], "polygonlabels": ["ruler"]},
        {"format": "rle", "rle": brush(RULER), "brushlabels": ["ruler"]},
    ],
)
def test_label_studio_in_full_or_minimal(images, tmp_path, ruler):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    address = "/data/local-files/?d=scans/scan%20%28{}%29.png".format
    work = [[{"result": [{"value": ruler, **size}]}], [{"result": []}], [{"was_cancelled": True}]]
    full = [
        {"data": {"image": address(at)}, "annotations": done} for at, done in enumerate(work, 1)
    ]
    assert_ruler(read(images, put(tmp_path / "full.json", full)))
    brief = [{"image": address(1), "label": [ruler | size]}, {"image": address(2)}]
    assert_ruler(
        read(images, put(tmp_path / "min.json", [t | {"annotation_id": 5} for t in brief]))
    )


VALUES = st.recursive(
    st.none() | st.integers(-9, 10**12) | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from(["size", "counts"]), inner)
    ),
    max_leaves=10,
)


@given(st.sampled_from(["segmentation", "bbox", "category_id", "attributes"]), VALUES)
def test_damaged_annotations_give_masks_or_a_message(images, tmp_path_factory, field, value):
    file = put(tmp_path_factory.getbasetemp() / "fuzzed.json", coco_file(BOX | {field: value}))
    with contextlib.suppress(InputError):
        assert read(images, file)[1].shape == (HEIGHT, WIDTH)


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


def test_keypoints_and_roboflows_polygons_are_not_misread(images, tmp_path):
    put(tmp_path / "pose/data.yaml", "names: [ruler]\nkpt_shape: [2, 3]")
    put(tmp_path / "pose/scan (1).txt", "0 0.225 0.2 0.25 0.2 .1 .1 2 .3 .3 2")
    assert np.array_equal(read(images, tmp_path / "pose")[1], RULER)
    points = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(CORNERS, 1))
    item = f"<object><name>ruler</name><bndbox/><polygon>{points}</polygon></object>"
    put(tmp_path / "voc/scan (1).xml", f"<annotation>{item}</annotation>")
    assert np.array_equal(read(images, tmp_path / "voc")[1], RULER)
