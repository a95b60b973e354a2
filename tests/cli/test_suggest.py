import csv
import shutil

import numpy as np
import pytest

import audit_engine
from audit_engine.cues.text import read_lines
from audit_engine.data.decoding import decode
from audit_engine.data.masks import decode_mask
from tests.scenes import Reader, card, make_scene, make_text_scene


def test_proposals_find_the_cue_and_give_an_exploratory_verdict(cuecheck, scene, tmp_path):
    painted, out = tmp_path / "painted", tmp_path / "out"
    painted.mkdir()
    arguments = ("suggest", "--data", scene.images, "--cue", f"square={painted}", "--out", out)
    assert "There are no masks" in cuecheck(*arguments)[2]
    shutil.copy(scene.masks / scene.names[0], painted)
    assert "once the cue is painted on 3" in cuecheck(*arguments)[2]
    for name in scene.names[:16]:
        shutil.copy(scene.masks / name, painted)
    assert "basic finder, which is weaker" in cuecheck(*arguments)[1]

    with (out / "scores.csv").open() as file:
        ranked = [row["image"] for row in csv.DictReader(file)]
    with_cue = set(np.array(scene.names)[16:][scene.has_cue[16:]])
    assert (len(ranked), set(ranked[: len(with_cue)])) == (104, with_cue)
    for name in ranked:
        mask, red = (
            decode_mask((out / "masks" / name).read_bytes()),
            decode(scene.images / name)[..., 1] == 60,
        )
        assert mask[red].all()
        assert mask.mean() <= 0.12 * (name in with_cue)
    (cue,) = scene.audit(Reader(cue=8), cues={"square": out / "masks"}).cues
    assert (cue.verdict, cue.confirmatory, cue.proposed) == ("relies", False, 104)
    assert "already holds masks" in cuecheck(*arguments)[2]


def test_the_backbone_is_fetched_only_when_allowed_and_then_kept(cuecheck, tmp_path, home):
    scene, painted = make_scene(tmp_path, count=22), tmp_path / "painted"
    painted.mkdir()
    for name in scene.names[:10]:
        shutil.copy(scene.masks / name, painted)
    cut_short = scene.images / scene.names[-1]
    cut_short.write_bytes(cut_short.read_bytes()[:200])
    arguments = ("suggest", "--data", scene.images, "--cue", f"square={painted}", "--out")
    code, said, _ = cuecheck(*arguments, tmp_path / "first", "--allow-download")
    assert (code, "weaker" in said) == (0, False)
    assert f"in {scene.has_cue[10:-1].sum()} of 11 images" in said
    assert f"Skipped {scene.names[-1]}" in said
    for name in scene.names[10:-1]:
        red = decode(scene.images / name)[..., 1] == 60
        mask = decode_mask((tmp_path / "first/masks" / name).read_bytes())
        assert mask[red].all()
        assert mask.mean() <= 0.06 * red.any()
    assert "weaker" not in cuecheck(*arguments, tmp_path / "second")[1]


@pytest.mark.parametrize("wanted", [(), ("--find", "text", "--cue", "a=b")])
def test_suggest_needs_one_thing_to_look_for(cuecheck, scene, tmp_path, wanted):
    code, _, error = cuecheck("suggest", "--data", scene.images, "--out", tmp_path, *wanted)
    assert (code, "either --cue" in error) == (2, True)


def test_text_is_found_with_no_masks_and_a_name_reaches_no_file_or_picture(
    cuecheck, tmp_path, home
):
    images, out = make_text_scene(tmp_path / "images"), tmp_path / "out"
    code, said, logged = cuecheck("suggest", "--data", images, "--find", "text", "--out", out)
    assert (code, "Found text in 13 of 16 images" in said) == (0, True)
    with (out / "scores.csv").open() as file:
        last = [row["image"] for row in csv.DictReader(file)][-3:]
    assert sorted(last) == ["well/10.png", "well/12.png", "well/14.png"]
    bright = decode(images / "well/0.png")[..., 0] > 200
    assert decode_mask((out / "masks/well/0.png").read_bytes())[bright].all()

    audit_engine.audit(
        model=Reader(),
        card=card(),
        data=images,
        cues={"text": out / "masks"},
        settings=audit_engine.Settings(steps=("ablation", "report")),
        out=out / "audit",
    )
    files = [file for folder in (out, home) for file in folder.rglob("*") if file.is_file()]
    assert not any(b"WINTERBOTTOM" in file.read_bytes().upper() for file in files)
    assert "WINTERBOTTOM" not in (said + logged).upper()
    pictures = [decode(file) for file in (out / "audit/pictures").iterdir()]
    (name,) = read_lines(decode(images / "well/0.png"))
    assert len(pictures) >= 12
    assert not any(line.says == name.says for each in pictures for line in read_lines(each))
