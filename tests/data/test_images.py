import numpy as np
import pytest
from PIL import Image

from audit_engine.data.decoding import decode, read_header
from audit_engine.data.image import ImageError


def test_exif_rotation_is_applied_once(tmp_path):
    stored = np.zeros((20, 40, 3), np.uint8)
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif)
    upright = decode(tmp_path / "a.jpg")
    assert upright.shape[:2] == read_header(tmp_path / "a.jpg").shape == (40, 20)
    assert upright[2, -3].min() > 200
    assert upright[2, 2].max() < 50


@pytest.mark.parametrize("top", [4095, 65535])
def test_deep_grey_keeps_its_ramp(tmp_path, top):
    Image.fromarray(np.linspace(0, top, 256).astype(np.uint16)[None]).save(tmp_path / "a.png")
    assert np.abs(decode(tmp_path / "a.png")[0, :, 0] - np.arange(256)).max() <= 1


def test_transparency_hides_its_colour(tmp_path):
    Image.fromarray(np.array([[[255, 0, 0, 0], [0, 9, 0, 255]]], np.uint8)).save(tmp_path / "a.png")
    assert decode(tmp_path / "a.png").tolist() == [[[0, 0, 0], [0, 9, 0]]]


@pytest.mark.parametrize(("kept", "reason"), [(0, "empty"), (3, "not a readable"), (900, "cut")])
def test_a_broken_file_gives_a_reason_without_its_name(tmp_path, kept, reason):
    path = tmp_path / "smith.jpg"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ImageError, match=reason) as caught:
        decode(path)
    assert "smith" not in caught.value.reason


def test_a_stack_of_slices_is_called_a_volume(tmp_path):
    first, *rest = (Image.new("L", (8, 8), level) for level in range(3))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    with pytest.raises(ImageError, match="volume"):
        decode(tmp_path / "a.tif")
