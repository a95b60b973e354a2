import contextlib

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import audit_engine
from audit_engine import InputError
from audit_engine.data.decoding import decode, read_image
from audit_engine.data.folders import load_images
from tests.scenes import card, save

RAMP = np.arange(0, 4096, 16, dtype=np.uint16).reshape(16, 16)


def save_dicom(path, values, kind="MONOCHROME2", compression=None, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(values, kind, 12 if values.dtype == np.uint16 else 8)
    file.update(tags)
    if compression:
        file.compress(compression)
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("compression", [None, pydicom.uid.RLELossless, pydicom.uid.JPEGLSLossless])
def test_values_are_rescaled_windowed_and_inverted_once(tmp_path, compression):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1000, "PresentationLUTShape": "INVERSE"}
    window = {"WindowCenter": [1048, 40], "WindowWidth": [2048, 400]}
    file = save_dicom(tmp_path / "a", RAMP, "MONOCHROME1", compression, **tags, **window)
    wanted = 255 - 255 * ((RAMP * 2.0 - 1000 - 1047.5) / 2047 + 0.5).clip(0, 1)
    assert np.abs(decode(file)[..., 0] - wanted).max() <= 0.501


def test_any_suffix_is_found_and_tags_become_patients_and_attributes(tmp_path):
    tags = {"PatientID": "P1", "InstitutionName": "Leeds", "PatientAge": "018M", "PatientSex": "F"}
    for name in ("a/IM1", "a/1.2.840.5", "b/x.img", "b/y.png"):
        save_dicom(tmp_path / name, RAMP, **tags)
    save_dicom(tmp_path / "b" / "film.dcm", np.stack([RAMP] * 3))
    dataset = load_images(tmp_path)
    assert (dataset.grouped_by, dataset.patients.tolist()) == ("patient", [0] * 4)
    assert dataset.cases[0].attributes == {"site": "Leeds", "sex": "F", "age": "1.5"}
    assert "3 frames" in dataset.skipped[0].reason


def test_a_mask_lands_on_the_same_pixels_of_a_dicom_and_a_rotated_jpeg(tmp_path):
    upright = np.full((48, 96), 40, np.uint8)
    upright[8:16, 72:88] = 255
    save_dicom(tmp_path / "images/well/a.dcm", 255 - upright, "MONOCHROME1")
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "images/ill").mkdir()
    Image.fromarray(np.rot90(upright)).save(tmp_path / "images/ill/b.jpg", exif=exif, quality=100)
    for name in ("a.png", "b.png"):
        save(tmp_path / "masks" / name, upright > 99)
    seen = []

    def model(batch):
        seen.extend(batch[:, 0].numpy())
        return batch[:, :2, 0, 0]

    settings = audit_engine.Settings(steps=("ablation",), cross_checks=("black",))
    options = {"data": tmp_path / "images", "cues": {"c": tmp_path / "masks"}}
    audit_engine.audit(model=model, card=card(), settings=settings, **options)
    for blacked_out in seen[-2:]:
        assert blacked_out[8:16, 37:43].max() == 0
        assert blacked_out.max() < 0.2


@pytest.fixture(scope="module")
def compressed(tmp_path_factory):
    path = tmp_path_factory.mktemp("dicom") / "whole.dcm"
    return save_dicom(
        path, RAMP, compression=pydicom.uid.RLELossless, WindowCenter=9, WindowWidth=9
    )


@given(st.integers(132, 900), st.binary(max_size=4), st.booleans())
def test_a_damaged_dicom_gives_an_image_or_a_reason(compressed, at, noise, cut):
    content, damaged = compressed.read_bytes(), compressed.with_name("damaged.dcm")
    damaged.write_bytes(content[:at] + noise + content[at + len(noise) :] * (not cut))
    with contextlib.suppress(InputError):
        assert decode(damaged).dtype == np.uint8


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_a_window_gives_the_levels_that_pydicom_gives(tmp_path, function):
    values, file = np.arange(4096, dtype=np.uint16).reshape(64, 64), pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "2.25.1"
    file.set_pixel_data(values, "MONOCHROME2", 12, generate_instance_uid=False)
    file.WindowCenter, file.WindowWidth, file.VOILUTFunction = 1800, 1201, function
    file.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    expected = pydicom.pixels.apply_windowing(values, file) * 255 / 4095
    assert read_image(tmp_path / "a.dcm").levels[..., 0] == pytest.approx(expected, abs=1e-3)
