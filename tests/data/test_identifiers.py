"""Finding the patient's column under any heading, and keeping people out of the PDF."""

import csv
import random
import string

import pytest

from audit_engine import InputError
from audit_engine.data.attributes import read_attribute
from audit_engine.data.folders import load_images
from tests.report.test_pdf import pages
from tests.scenes import Reader


def table(scene, folder, columns):
    path = folder / "labels.csv"
    labels = [scene.classes[at] for at in scene.labels]
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = zip(scene.names, labels, *columns.values(), strict=True)
        csv.writer(file).writerows([("image", "label", *columns), *rows])
    return path


def patients(images):
    return len(set(images.patients))


@pytest.mark.parametrize(
    "heading",
    [
        *("pt_id", "PTID", "person_id", "patient_mrn", "NHS Number", "hospital_number", "chart_no"),
        *("case_number", "anon_id", "patient_key", "Patient.ID", "Medical Record Number"),
        *("USUBJID", "RID", "eid", "pseudonym", "id_paciente", "患者ID", "Patientennummer"),
        *("Patient's Name", "pt_name", "patient_full_name"),
    ],
)
def test_the_patient_is_found_by_heading(scene, tmp_path, heading):
    images = load_images(scene.images, table(scene, tmp_path, {heading: list(range(30)) * 4}))
    assert (patients(images), images.like_ids) == (30, ())


@pytest.mark.parametrize(
    ("heading", "value", "count"),
    [
        ("kod", "ZX{:04}", 30),
        ("ผู้ป่วย", "77{:05}", 30),
        ("birth weight", "31{:02}", 120),
        ("pixels", "10{:02}", 120),
        ("taken", "202101{:02}", 120),
        ("scanner", "CT{:04}", 120),
    ],
)
def test_the_patient_is_found_by_its_values(scene, tmp_path, heading, value, count):
    cells = [value.format(at) for at in range(1, 31)] * 4
    assert patients(load_images(scene.images, table(scene, tmp_path, {heading: cells}))) == count


def test_three_hospital_numbers_are_not_three_patients(scene, tmp_path):
    labels = table(scene, tmp_path, {"hospital_number": [1, 2, 3] * 40})
    assert patients(load_images(scene.images, labels)) == 120


@pytest.mark.parametrize(
    ("headings", "code", "count"), [("a", "patients_guessed", 30), ("ab", "patients_unclear", 120)]
)
def test_a_guess_at_the_patient_is_said_and_none_is_made_between_two(
    scene, tmp_path, headings, code, count
):
    columns = {name: [f"{name}{at // 4:05}" for at in range(120)] for name in headings}
    result = scene.audit(Reader(), labels=table(scene, tmp_path, columns), steps=())
    (finding,) = (each for each in result.findings if each.code == code)
    assert result.baseline.patients == count
    assert all(f'"{name}"' in finding.text for name in headings)


def word(chance):
    return "".join(chance.choices(string.ascii_lowercase, k=9)).capitalize()


SECRETS = (
    lambda chance: f"{word(chance)} {word(chance)}",
    lambda chance: f"{word(chance)[:2].upper()}{chance.randrange(10**5):05}",
    lambda chance: str(chance.randrange(10**6, 10**9)),
    lambda chance: f"{chance.randint(1, 28):02}-Feb-{chance.randint(1920, 1999)}",
    lambda chance: f"{chance.randint(1, 28):02}/0{chance.randint(1, 9)}/{chance.randint(20, 99)}",
    lambda chance: f"{chance.randint(1920, 1999)}-0{chance.randint(1, 9)}-1{chance.randint(0, 9)}",
)


@pytest.mark.parametrize("seed", range(3))
def test_no_id_name_or_birth_date_reaches_the_pdf_under_any_heading(scene, tmp_path, seed):
    """Each column goes with the label, so that findings may quote it too."""
    chance, columns = random.Random(seed), {}
    for secret in SECRETS * 2:
        people = [secret(chance) for _ in range(chance.choice([2, 6, 12, 40]))]
        columns[word(chance)] = [people[at % len(people)] for at in range(120)]
    columns["site"] = [word(random.Random(at // 4)) for at in range(120)]
    given = {"labels": table(scene, tmp_path, columns), "out": tmp_path / "out"}
    result = scene.audit(Reader(), cues={}, steps=("data", "report"), **given)
    text = " ".join(pages(tmp_path / "out"))
    assert len(result.groups) > 10
    assert "are numbered, since they could identify someone" in text
    assert [cell for cells in columns.values() for cell in set(cells) if cell in text] == []


@pytest.mark.parametrize(
    ("heading", "cells", "values"),
    [
        ("hospital", ["Northgate", "Southfield"] * 9, ("Northgate", "Southfield")),
        ("Geschlecht", ["m", "w"] * 9, ("m", "w")),
        ("Referring physician", ["Adeyemi", "Novak"] * 9, ("group 1", "group 2")),
        ("ward", ["East", "West"] * 9 + ["Mrs Novak"], ("East", "group 2", "West")),
        (
            "Alter",
            [str(at) for at in range(20, 60)],
            ("20 to 29", "30 to 39", "40 to 49", "50 to 59"),
        ),
    ],
)
def test_only_harmless_values_are_named(heading, cells, values):
    assert read_attribute(heading, cells).values == values


def test_a_chosen_column_is_printed_and_an_unknown_one_is_refused(scene, tmp_path):
    given = {
        "labels": table(scene, tmp_path, {"Klinik": ["Nord", "Nord", "Süd"] * 40}),
        "steps": (),
    }
    result = scene.audit(Reader(), settings={"labels": {"shown_columns": ["klinik"]}}, **given)
    assert [group.value for group in result.groups] == ["Nord", "Süd"]
    with pytest.raises(InputError, match="no such attribute"):
        scene.audit(Reader(), settings={"labels": {"shown_columns": ["Clinic"]}}, **given)
