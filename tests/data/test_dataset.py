import contextlib

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_engine import InputError
from audit_engine.data.folders import load_images
from tests.scenes import save


def folder_of(root, *names):
    for name in names:
        save(root / name, np.zeros((4, 4), np.uint8))
    return root


def labels_of(folder, text, encoding="utf-8"):
    table = folder.parent / "table.csv"
    table.write_bytes(text.encode(encoding))
    return {case.name: case.label for case in load_images(folder, table).cases}


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("flat") / "images", "001.png", "002.jpg")


def test_class_folders_name_the_labels_and_every_image_is_accounted_for(tmp_path):
    folder_of(tmp_path, "a/1.png", "b/deep/2.JPG", "loose.png", "a/._1.png", "__MACOSX/a/1.png")
    (tmp_path / "a" / "bad.png").write_text("no")
    (tmp_path / "a" / "scan.nii.gz").write_text("")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    dataset = load_images(tmp_path)
    assert [(c.name, c.label) for c in dataset.cases] == [("a/1.png", "a"), ("b/deep/2.JPG", "b")]
    assert {item.image for item in dataset.skipped} == {"loose.png", "a/bad.png", "a/scan.nii.gz"}


def test_a_folder_of_volumes_says_that_the_scope_is_2d(tmp_path):
    (tmp_path / "scan.nii").write_text("")
    with pytest.raises(InputError, match="2D images"):
        load_images(tmp_path)


def test_a_flat_folder_asks_for_a_table(flat):
    with pytest.raises(InputError, match="label table"):
        load_images(flat)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("image,label\n001,bénin\n002,b\n", "utf-8"),
        ("Image ; Diagnosis\r\n001.PNG ; bénin\r\n\r\n;\r\n002.jpg;b\r\n", "cp1252"),
        (
            "AuditContext export\n\nlabel\tfile\nbénin\tC:\\x\\images\\001.png\nb\timages/002\n",
            "utf-16",
        ),
        ("n,id,dx\n1,001,bénin\n2,002,b\n3,003,c\n", "utf-8-sig"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(flat, text, encoding):
    assert labels_of(flat, text, encoding) == {"001.png": "bénin", "002.jpg": "b"}


def test_a_workbook_gives_labels_and_patients(flat, tmp_path):
    book = openpyxl.Workbook()
    for row in (("image", "label", "Patient ID"), ("001", 1, 7), ("002", 0, 7), ("003", 0, 8)):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    dataset = load_images(flat, tmp_path / "t.xlsx")
    assert [case.label for case in dataset.cases] == ["1", "0"]
    assert dataset.patients.tolist() == [0, 0]
    assert (dataset.grouped_by, dataset.unmatched_rows) == ("patient", 1)


def test_images_without_an_id_are_separate_patients(flat, tmp_path):
    (tmp_path / "t.csv").write_text("image,label,patient\n001,a,unknown\n002,a,unknown\n")
    assert load_images(flat, tmp_path / "t.csv").patients.tolist() == [0, 1]


def test_a_row_for_another_split_does_not_label_a_namesake(tmp_path):
    folder = folder_of(tmp_path / "test", "x/1.png")
    rows = "image,label\ntrain/x/1.png,wrong\ntest/x/1.png,right\ntest/y/1.png,wrong\n"
    assert labels_of(folder, rows) == {"x/1.png": "right"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\n1,a\n", "fits several images"),
        ("image,label,patient\nx/1,a,p\nx/1,a,q\n", "differ in patient"),
        ("image,grade,stage\nx/1,a,b\n", "--label-column"),
        ("image,dx,class\nx/1,a,b\n", "unclear which column"),
        ("image,label\n9,a\n", "names an image"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        labels_of(folder_of(tmp_path / "images", "x/1.png", "y/1.png"), text)


PIECES = [
    b"image",
    b"label",
    b"001",
    b"002",
    b",",
    b";",
    b"\n",
    b"\r",
    b'"',
    b"\xff",
    b"\0",
    b"PK\3\4",
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=25))
def test_any_table_gives_a_dataset_or_a_message(flat, pieces):
    table = flat.parent / "fuzzed.csv"
    for start in (b"", b"image,label\n001,a\n"):
        table.write_bytes(start + b"".join(pieces))
        with contextlib.suppress(InputError):
            dataset = load_images(flat, table)
            assert len(dataset) + len(dataset.skipped) == 2
