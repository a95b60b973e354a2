import csv
import shutil

import numpy as np

from audit_engine.data.decoding import decode
from audit_engine.data.masks import decode_mask
from tests.scenes import Reader


def test_proposals_find_the_cue_and_give_an_exploratory_verdict(cuecheck, scene, tmp_path):
    painted, out = tmp_path / "painted", tmp_path / "out"
    painted.mkdir()
    arguments = ("suggest", "--data", scene.images, "--cue", f"square={painted}", "--out", out)
    assert "There are no masks" in cuecheck(*arguments)[2]
    shutil.copy(scene.masks / scene.names[0], painted)
    assert "once the cue is painted on 3" in cuecheck(*arguments)[2]
    for name in scene.names[:16]:
        shutil.copy(scene.masks / name, painted)
    assert cuecheck(*arguments)[0] == 0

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
