"""Three small images with a known ruler and lesion, for the tests of reading masks."""

import json

import numpy as np

from audit_engine.data.folders import load_images
from audit_engine.data.mask_files import load_cue
from audit_engine.schema.sources import MaskSource
from tests.scenes import save

HEIGHT, WIDTH = 40, 80
NAMES = ("well/scan (1)", "ill/scan (2)", "ill/scan (3)")
"""The first shows the ruler and a lesion, the second only a lesion, and the third is unreviewed."""


def box(left, top, right, bottom):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[top:bottom, left:right] = True
    return mask


RULER, LESION = box(8, 4, 28, 12), box(40, 20, 60, 36)


def photograph(seed=0):
    pixels = np.random.default_rng(seed).normal(120, 30, (HEIGHT, WIDTH)).clip(0, 255)
    pixels[:, :30] = 0
    return pixels.astype(np.uint8)


def saved_images(folder):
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
    path.write_text(content if isinstance(content, str) else json.dumps(content), newline="")
    return path
