"""Deep images reach the model, and go through every edit, at their own depth."""

import csv

import cv2
import numpy as np
import pydicom
import pytest
import torch

from audit_engine import AuditResult, Settings, audit, fix_data
from audit_engine.cues.insertion import transplant
from audit_engine.data.decoding import read_image
from audit_engine.schema.predictions import read_predictions
from audit_engine.schema.settings import FILL_NAMES
from tests.scenes import SIDE, card, save

MARKER = np.zeros((SIDE, SIDE), dtype=bool)
MARKER[5:11, 5:11] = True
PAINT = np.zeros((SIDE, SIDE), dtype=bool)
PAINT[3:13, 3:13] = True
CLASSES = ("well", "ill")


def write(path, values, *, photometric="MONOCHROME2", **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix != ".dcm":
        cv2.imencode(path.suffix, values[..., ::-1] if values.ndim == 3 else values)[1].tofile(path)
        return
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "2.25.1"
    file.set_pixel_data(values, photometric, 16, generate_instance_uid=False)
    file.update(tags)
    file.save_as(path, enforce_file_format=True)


def faint_set(root, suffix, *, shape=(SIDE, SIDE), base=40_000, **tags):
    """The classes differ by 60 in 65,535, which is less than half of an 8-bit step."""
    random, stored = np.random.default_rng(0), []
    for at in range(24):
        values = (base + 60 * (at % 2) + random.integers(20, size=shape)).astype(np.uint16)
        if has_marker := at % 4 < 2:
            values[MARKER] = base // 4
        write(root / "images" / CLASSES[at % 2] / f"{at}{suffix}", values, **tags)
        save(root / "masks" / f"{at}.png", PAINT & has_marker)
        stored.append(values)
    return stored


def faint_reader(batch):
    score = (batch[:, 0, 24:, 24:].mean(dim=(1, 2)) * 65535 - 40_040) / 10
    return torch.stack([-score, score], dim=1)


FULL_WINDOW = {"WindowCenter": 32768, "WindowWidth": 65536}


@pytest.mark.parametrize(
    ("suffix", "options", "bits"),
    [
        (".png", {}, None),
        (".tif", {}, None),
        (".png", {"shape": (SIDE, SIDE, 3)}, None),
        (".dcm", FULL_WINDOW, None),
        (".png", {"base": 3000}, 16),
    ],
)
def test_the_model_gets_every_bit(tmp_path, suffix, options, bits):
    stored, seen = faint_set(tmp_path, suffix, **options), set()

    def model(batch):
        values = (batch.double() * 65535).round().permute(0, 2, 3, 1).numpy().astype(np.uint16)
        seen.update(each.tobytes() for each in values)
        return faint_reader(batch)

    result = audit(
        model=model, card=card(bits=bits), data=tmp_path / "images", settings=Settings(steps=())
    )
    wanted = (np.broadcast_to(np.atleast_3d(each), (SIDE, SIDE, 3)) for each in stored)
    assert all(each.tobytes() in seen for each in wanted)
    assert "depth_assumed" not in [finding.code for finding in result.findings]


def test_a_depth_that_is_assumed_is_said(tmp_path):
    faint_set(tmp_path, ".png", base=3000)
    result = audit(
        model=faint_reader, card=card(), data=tmp_path / "images", settings=Settings(steps=())
    )
    (text,) = (finding.text for finding in result.findings if finding.code == "depth_assumed")
    assert "4,095 as white" in text


@pytest.mark.parametrize("shape", [(SIDE, SIDE), (SIDE, SIDE, 3)])
def test_every_edit_keeps_the_bits_that_it_does_not_touch(tmp_path, shape, cuecheck):
    faint_set(tmp_path, ".png", shape=shape)
    settings = Settings(cross_checks=FILL_NAMES, attribution=("occlusion",))
    cues = {"marker": tmp_path / "masks", "corner": save(tmp_path / "corner.png", PAINT[::-1])}
    result = audit(
        model=faint_reader,
        card=card(size=(SIDE, SIDE)),
        data=tmp_path / "images",
        cues=cues,
        anatomy=save(tmp_path / "anatomy.png", np.indices((SIDE, SIDE)).min(axis=0) >= 20),
        settings=settings,
        out=tmp_path / "out",
    )
    sides = [side for cue in result.cues for side in (cue.without_cue, cue.reversed)]
    sides += [result.baseline, result.anatomy.only, *result.cues[0].cross_checks.values()]
    sides += [result.together.without_cue, result.texture.smoothed]
    assert [side.accuracy.value for side in sides] == [1] * len(sides)
    assert all(cue.effect.value == pytest.approx(0, abs=1e-4) for cue in result.cues)


@pytest.mark.parametrize("photometric", ["MONOCHROME2", "MONOCHROME1"])
def test_a_saturated_marker_sets_the_range_only_where_it_is(tmp_path, photometric):
    """Removing it gives the scores of the clean image, and adding it those of the marked one."""
    random = np.random.default_rng(0)
    for at in range(16):
        clean = random.normal(900 + 20 * at, 4, (SIDE, SIDE)).astype(np.uint16)
        clean[-1, :2] = 0, 2040
        marked, name = np.where(MARKER, 4095, clean), f"{CLASSES[at % 2]}/{at}.dcm"
        versions = {"images": marked if at < 8 else clean, "twins": clean if at < 8 else marked}
        for folder, values in versions.items():
            write(tmp_path / folder / name, values, photometric=photometric)
        save(tmp_path / "masks" / f"{at}.png", PAINT & (at < 8))

    def model(batch):
        score = 4 * (batch[:, 0, 24:40, 24:].mean(dim=(1, 2)) - 0.5)
        return torch.stack([-score, score], dim=1)

    def scores(folder, conditions, **given):
        out, settings = tmp_path / f"out-{folder}", Settings(steps=("ablation",))
        audit(model=model, card=card(), data=tmp_path / folder, settings=settings, out=out, **given)
        return {r.image: r.scores[1] for r in read_predictions(out) if r.condition in conditions}

    edited = scores("images", ("m/removed", "m/inserted"), cues={"m": tmp_path / "masks"})
    assert edited == pytest.approx(scores("twins", ("original",)), abs=0.003)


def test_a_set_may_mix_depths_and_colours(tmp_path):
    faint_set(tmp_path, ".png")
    for at, file in enumerate(sorted((tmp_path / "images").rglob("*.png"))):
        values = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_UNCHANGED)
        if at % 3:
            write(file, np.dstack([values] * 3) if at % 3 == 1 else (values >> 8).astype(np.uint8))

    def model(batch):
        score = 40 * (0.4 - batch[:, 0, 5:11, 5:11].mean(dim=(1, 2)))
        return torch.stack([-score, score], dim=1)

    cues, settings = {"marker": tmp_path / "masks"}, Settings(steps=("ablation",))
    (cue,) = audit(
        model=model, card=card(), data=tmp_path / "images", cues=cues, settings=settings
    ).cues
    assert [abs(test.effect.value) for test in cue.tests] == pytest.approx([1, 1], abs=0.01)


def test_a_closed_model_and_a_training_copy_get_sixteen_bits(tmp_path, cuecheck):
    stored = faint_set(tmp_path, ".png")
    given = ("--data", tmp_path / "images", "--cue", f"marker={tmp_path / 'masks'}")
    assert (
        cuecheck("export-edits", *given, "--only", "ablation", "--out", tmp_path / "export")[0] == 0
    )
    with (scores := tmp_path / "scores.csv").open("w", newline="") as file:
        rows = [("image", "p_ill")]
        for image in (tmp_path / "export/images").iterdir():
            values = cv2.imdecode(np.fromfile(image, np.uint8), cv2.IMREAD_UNCHANGED)
            rows.append((image.name, 0.9 if values[24:, 24:].mean() > 40_040 else 0.1))
        csv.writer(file).writerows(rows)
    assert (
        cuecheck(
            "import-scores", tmp_path / "export", "--scores", scores, "--out", tmp_path / "out"
        )[0]
        == 0
    )
    assert AuditResult.load(tmp_path / "out").cues[0].without_cue.accuracy.value == 1

    fix_data(
        data=given[1], cues={"marker": tmp_path / "masks"}, copy="removed", out=tmp_path / "fix"
    )
    copy = cv2.imdecode(
        np.fromfile(tmp_path / "fix/images/well/0.png.png", np.uint8), cv2.IMREAD_UNCHANGED
    )
    assert np.array_equal(copy[~PAINT], stored[0][~PAINT])
    assert np.abs(copy[MARKER] - 40_010.0).max() < 30


def test_a_marker_above_the_depth_of_the_rest_is_carried_at_its_own_value(tmp_path):
    plain = np.random.default_rng(0).integers(3000, 3010, (512, 512)).astype(np.uint16)
    marked = plain.copy()
    marked[20:30, 20:30] = 65535
    write(tmp_path / "a.png", plain)
    write(tmp_path / "b.png", marked)
    host, donor = (read_image(tmp_path / name) for name in ("a.png", "b.png"))
    assert donor.window == (0, 4095)
    inserted = host.edited(transplant(host.levels, donor.levels_for(host), marked == 65535))
    assert np.array_equal(inserted.for_export()[..., 0], marked)
    assert inserted.levels_at_depth(16) == pytest.approx(donor.levels_at_depth(16), abs=1e-3)
