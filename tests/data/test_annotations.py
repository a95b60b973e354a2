"""Annotations as tools export them give the pixels that were marked."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

import audit_engine
from audit_engine import InputError
from audit_engine.base.errors import LabelError
from audit_engine.data.mask_files import load_cue
from audit_engine.schema.sources import MaskSource
from audit_engine.workflows.repeat import repeat_audit
from tests.data.rulers import (
    HEIGHT,
    LESION,
    NAMES,
    RULER,
    WIDTH,
    assert_ruler,
    photograph,
    put,
    read,
    saved_images,
)
from tests.scenes import card, save

CORNERS = [(8, 4), (28, 4), (28, 12), (8, 12)]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return saved_images(tmp_path_factory.mktemp("images"))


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


def test_keypoints_and_roboflows_polygons_are_not_misread(images, tmp_path):
    put(tmp_path / "pose/data.yaml", "names: [ruler]\nkpt_shape: [2, 3]")
    put(tmp_path / "pose/scan (1).txt", "0 0.225 0.2 0.25 0.2 .1 .1 2 .3 .3 2")
    assert np.array_equal(read(images, tmp_path / "pose")[1], RULER)
    points = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(CORNERS, 1))
    item = f"<object><name>ruler</name><bndbox/><polygon>{points}</polygon></object>"
    put(tmp_path / "voc/scan (1).xml", f"<annotation>{item}</annotation>")
    assert np.array_equal(read(images, tmp_path / "voc")[1], RULER)
