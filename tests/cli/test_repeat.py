import hashlib
import json
import shutil

import numpy as np
import pytest

from audit_engine.data.decoding import decode
from tests.project.test_project import FORMAT_1
from tests.scenes import DISC, ROWS, Reader, make_scene, save, save_script


@pytest.fixture
def saved(tmp_path):
    scene = make_scene(tmp_path / "study", count=40)
    scene.audit(
        save_script(scene.root / "model.pt", Reader(cue=8)),
        trust_model=True,
        labels=scene.table(range(40)),
        cues={"square": scene.masks, "top": save(scene.root / "top.png", ROWS < 2)},
        steps=("ablation", "probe"),
        settings={"seed": 3},
        out=scene.root / "out",
    )
    return scene


@pytest.fixture
def repeat(cuecheck):
    def run(folder, *options, code=0):
        status, out, error = cuecheck("repeat", folder, *options)
        assert status == code
        return error if code else out

    return run


def test_an_audit_repeats_even_after_moving_with_its_inputs(saved, repeat, tmp_path):
    assert repeat(saved.root / "out", "--trust-model").startswith("Match")
    moved = saved.root.rename(tmp_path / "moved")
    assert repeat(moved / "out", "--trust-model").startswith("Match")
    images = (moved / "images").rename(tmp_path / "elsewhere")
    assert "--data" in repeat(moved / "out", "--trust-model", code=2)
    assert repeat(moved / "out", "--trust-model", "--data", images).startswith("Match")


def test_a_changed_image_and_mask_are_named(saved, repeat):
    image, mask = saved.names[0], np.array(saved.names)[saved.has_cue][-1]
    pixels = decode(saved.images / image).copy()
    pixels[DISC] = 255
    save(saved.images / image, pixels)
    (saved.masks / mask).unlink()
    save(saved.root / "top.png", ROWS < 3)
    lines = [line.strip() for line in repeat(saved.root / "out", "--trust-model").splitlines()]
    assert lines[0].startswith("Different: the inputs have changed, and")
    assert lines[1:4] == [
        f"The image {image} has changed.",
        f"The “square” mask {mask} is missing or unusable.",
        "The “top” mask has changed.",
    ]


def test_a_figure_that_was_altered_is_caught(saved, repeat):
    file = saved.root / "out" / "audit.json"
    result = json.loads(file.read_bytes())
    result["cues"][0]["verdict"] = "no_reliance"
    file.write_text(json.dumps(result))
    printed = repeat(file.parent, "--trust-model")
    assert "the inputs are unchanged, and 1 of" in printed
    assert "The verdict on “square” was no_reliance, and is now relies." in printed


def test_a_saved_audit_grants_no_trust(saved, repeat):
    assert "--trust-model" in repeat(saved.root / "out", code=2)


def test_the_checksum_of_the_images_is_that_of_their_listing(saved):
    digests = (
        (hashlib.sha256((saved.images / n).read_bytes()).hexdigest(), n)
        for n in sorted(saved.names)
    )
    listing = "".join(f"{digest}  {name}\n" for digest, name in digests)
    result = json.loads((saved.root / "out" / "audit.json").read_bytes())
    assert result["checksums"]["images"] == hashlib.sha256(listing.encode()).hexdigest()


def test_an_audit_with_no_list_of_inputs_says_so(repeat, tmp_path):
    (run,) = (shutil.copytree(FORMAT_1, tmp_path / "project") / "runs").iterdir()
    assert "has no inputs.json" in repeat(run, code=2)
