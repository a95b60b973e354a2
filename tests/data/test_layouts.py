import os

import cv2
import numpy as np
import openpyxl
import pytest

from audit_engine import InputError
from audit_engine.data import scan, table
from audit_engine.data.folders import load_images
from audit_engine.data.task import Task
from audit_engine.schema.settings import LabelRules
from tests.data.test_dataset import folder_of
from tests.scenes import save


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("three") / "images", "001.png", "002.png", "003.png")


@pytest.mark.parametrize(
    ("text", "classes", "rules", "labels"),
    [
        (
            "image,MEL,NV,UNK\n001,1.0,0.0,0.0\n002,0.0,1.0,0.0\n003,1.0,0.0,0.0",
            "mel nv",
            {},
            "mel nv mel",
        ),
        ("image_id,mel,sk\n001,1,0\n002,0,0\n003,0,1", "mel nv sk", {}, "mel nv sk"),
        (
            "id;mel;nv;ruler\n001;1,0;0,0;1\n002;0,0;1,0;1\n003;1,0;0,0;0",
            "mel nv",
            {},
            "mel nv mel",
        ),
        (
            "Image Index,Finding Labels\n001.png,Mass|Edema\n002.png,No Finding\n003.png,Mass",
            "well ill",
            {"finding": "edema"},
            "ill well well",
        ),
        (
            "Path,Sex,Edema,Mass\nv1/images/001.jpg,1,1.0,\nv1/images/002.jpg,0,,-1.0\nv1/images/003.jpg,1,-1.0,1.0",
            "well Edema",
            {"finding": "edema"},
            "Edema well",
        ),
        (
            "patientId,x,Target\n001,5,1\n001,90,1\n002,,0\n003,,0",
            "normal pneumonia",
            {},
            "pneumonia normal normal",
        ),
        (
            "image,diagnosis,benign_malignant\n001,mel,bad\n002,nv,good\n003,sk,good",
            "good bad",
            {},
            "bad good good",
        ),
        ("001.png,a\n002.png,b\n003.png,a", "a b", {}, "a b a"),
        ("image,label\n1,a\n2,b\n3,a", "a b", {}, "a b a"),
        (
            "n,pic,first,second\n1,003,a,b\n2,002,a,b\n3,001,b,a",
            "a b",
            {"image_column": "pic", "label_columns": ["second"]},
            "a b b",
        ),
    ],
)
def test_each_layout_of_table_gives_the_right_labels(three, tmp_path, text, classes, rules, labels):
    (tmp_path / "t.csv").write_text(text)
    rules, classes = LabelRules(**rules), classes.split()
    dataset = load_images(three, tmp_path / "t.csv", rules=rules, classes=classes)
    assert [
        case.label for case in Task.of(classes, rules).labelled(dataset).cases
    ] == labels.split()


def test_rows_that_contradict_each_other_are_not_settled_silently(three, tmp_path):
    (tmp_path / "t.csv").write_text("image,label\n001,a\n001,b\n002,b")
    with pytest.raises(InputError, match="several labels"):
        Task.of("ab", LabelRules()).labelled(load_images(three, tmp_path / "t.csv"))


def test_splits_above_the_classes_and_patients_below_them_are_understood(tmp_path):
    names = [f"set/{s}/{c}/p{p}/1.png" for s in ("train", "Test") for c in "ab" for p in range(6)]
    dataset = load_images(folder_of(tmp_path, *names))
    assert (dataset.split, dataset.splits) == ("test", {"test": 12, "train": 12})
    assert (dataset.class_counts(), dataset.patients.max()) == ({"a": 6, "b": 6}, 5)
    assert len(load_images(tmp_path, rules=LabelRules(split="all"))) == 24
    with pytest.raises(InputError, match='no part called "val"'):
        load_images(tmp_path, rules=LabelRules(split="val"))


def test_the_models_classes_tell_which_folders_are_classes(tmp_path):
    folder_of(tmp_path, *(f"p{p}/{c}/1.png" for c in "ab" for p in range(6)))
    dataset = load_images(tmp_path, classes=("a", "b"))
    assert (dataset.class_counts(), dataset.grouped_by) == ({"a": 6, "b": 6}, "patient")


def test_a_dark_image_keeps_the_depth_of_its_set(tmp_path):
    for name, top in (("a/bright.png", 4095), ("a/dark.tif", 819)):
        save(tmp_path / name, np.full((4, 4), top, np.uint16))
    red = np.full((4, 4, 3), (0, 819, 4095), np.uint16)
    cv2.imencode(".png", red)[1].tofile(tmp_path / "a" / "red.png")
    dataset = load_images(tmp_path)
    assert [dataset.pixels(at)[0, 0].tolist() for at in range(3)] == [
        [255] * 3,
        [51] * 3,
        [255, 51, 0],
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_links_pipes_and_endless_depth_do_no_harm(tmp_path):
    images = folder_of(tmp_path / "images", "a/1.png", "b/" + "d/" * scan.MAX_DEPTH + "1.png")
    os.mkfifo(images / "a" / "pipe")
    for level in range(25):  # Followed naively, these give 33 million paths.
        (tmp_path / str(level)).mkdir()
        for name in "xy":
            (tmp_path / str(level) / name).symlink_to(tmp_path / str(level + 1))
    for name, target in (("maze", tmp_path / "0"), ("again", images / "a"), ("up", tmp_path)):
        (images / name).symlink_to(target)
    dataset = load_images(images)
    assert [case.name for case in dataset.cases] == ["a/1.png"]
    assert any("levels deep" in item.reason for item in dataset.skipped)


def test_a_table_past_the_limits_is_refused_unread(three, tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(table.MAX_BYTES + 1)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "image", "stray"
    book.save(tmp_path / "t.xlsx")
    for name, message in (("t.csv", "limit of 200 MB"), ("t.xlsx", "30,000,000 cells")):
        with pytest.raises(InputError, match=message):
            load_images(three, tmp_path / name)


def cases_of(folder, text, tmp_path, **options):
    (tmp_path / "t.csv").write_text(text)
    return load_images(folder, tmp_path / "t.csv", **options).cases


def test_stray_files_masks_and_other_names_do_not_let_training_images_in(tmp_path):
    names = [
        f"{s}/{c}/{f}.png"
        for s in ("Train_set", "dev", "test_set")
        for c in "ab"
        for f in ("1", "1_mask")
    ]
    dataset = load_images(folder_of(tmp_path, "overview.png", *names))
    assert [case.name for case in dataset.cases] == ["test_set/a/1.png", "test_set/b/1.png"]
    assert len(dataset) + len(dataset.skipped) + len(dataset.other_splits) == 13


def test_a_row_of_another_split_labels_nothing(tmp_path):
    folder = folder_of(tmp_path / "test", "0.png", "1.png")
    assert [
        c.name for c in cases_of(folder, "image,label\ntrain/0.png,a\ntest/1.png,b", tmp_path)
    ] == ["1.png"]


def test_patients_are_found_under_other_headings_and_never_from_rounded_ids(three, tmp_path):
    text = "image,label,Patient No.,lesion_id\n001,a,7,x\n002,a,-1,y\n003,a,,y"
    assert [case.patient for case in cases_of(three, text, tmp_path)] == [
        "7",
        "lesion y",
        "lesion y",
    ]
    with pytest.raises(InputError, match="rounded"):
        cases_of(three, text.replace("7", "1.23457E+11"), tmp_path)


def test_merged_cells_and_several_sheets_are_read(three, tmp_path):
    book = openpyxl.Workbook()
    for sheet, rows in (
        (book.active, [("001", "a", "p"), ("002", "a")]),
        (book.create_sheet(), [("003", "b", "q")]),
    ):
        for row in (("image", "label", "patient"), *rows):
            sheet.append(row)
    book.active.merge_cells("C2:C3")
    book.save(tmp_path / "t.xlsx")
    assert [case.patient for case in load_images(three, tmp_path / "t.xlsx").cases] == [
        "p",
        "p",
        "q",
    ]


def test_doubtful_labels_are_never_counted_as_healthy(three, tmp_path):
    task = Task.of(("well", "ill"), LabelRules(finding="Effusion"))
    (tmp_path / "t.csv").write_text(
        'image,label\n001,"Mass, Effusion"\n002,unknown\n003,no effusion'
    )
    assert [c.label for c in task.labelled(load_images(three, tmp_path / "t.csv")).cases] == [
        "ill",
        "well",
    ]
    (tmp_path / "t.csv").write_text("image,label\n001,effusion\n002,small effusion")
    with pytest.raises(InputError, match="unclear whether"):
        task.labelled(load_images(three, tmp_path / "t.csv"))
    assert (
        len(cases_of(three, "image,ill\n001,1\n002,0\n003,", tmp_path, classes=("well", "ill")))
        == 2
    )
    with pytest.raises(InputError, match="--label-column"):
        cases_of(three, "image,biopsy,ai_prediction\n001,MM,ill", tmp_path, classes=("well", "ill"))


def test_a_hot_pixel_or_a_slight_overshoot_dims_nothing(tmp_path):
    grey = np.full((64, 64), 0.5, np.float32)
    deep = (grey * 4096).astype(np.uint16)
    grey[:9], deep[0, 0] = 1.02, 65535
    for name, values in (("a/float.tif", grey), ("a/deep.png", deep)):
        save(tmp_path / name, values)
    dataset = load_images(tmp_path)
    assert [dataset.pixels(at)[-1, -1, 0] for at in (0, 1)] == [128, 128]
