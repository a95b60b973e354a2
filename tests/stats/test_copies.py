import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from audit_engine.analyses.leakage import thumbnail
from audit_engine.stats.copies import near_copies


@pytest.fixture(scope="module")
def scans():
    """Images that share their coarse pattern and a line of text, as one scanner's do."""
    random = np.random.default_rng(0)

    def clouds(width):
        return ndimage.gaussian_filter(random.normal(size=(200, 240)), width) * width

    common = 128 + 100 * clouds(20)
    grey = [(common + 60 * clouds(10) + 40 * clouds(3)).clip(0, 255) for _ in range(40)]
    return [written_on(Image.fromarray(each.astype(np.uint8)), (10, 5)) for each in grey]


def written_on(image, place):
    image = image.convert("RGB")
    ImageDraw.Draw(image).text(place, "LT BREAST 2.4 cm", "white", font_size=14)
    return image


@pytest.mark.parametrize(
    "alter",
    [
        lambda image: image.resize((120, 100)),
        lambda image: image.crop((30, 0, 240, 180)),
        lambda image: written_on(image.crop((0, 20, 215, 200)), (60, 140)),
        lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).crop((12, 12, 240, 200)),
    ],
    ids=["resized", "cropped", "cropped and written on", "mirrored and cropped"],
)
def test_an_altered_copy_is_found_and_nothing_else(scans, alter):
    images = [*scans, alter(scans[3]), alter(scans[17])]
    found = near_copies(np.stack([thumbnail(np.asarray(image)) for image in images]))
    assert sorted(found) == [(3, 40), (17, 41)]
