import csv

import numpy as np
import pytest
import torch

from audit_engine import AuditResult
from audit_engine.cli.main import main
from audit_engine.data.decoding import decode
from audit_engine.schema.predictions import read_predictions
from tests.scenes import ROWS, Reader, save


def vendor_scores(folder, model):
    files = sorted((folder / "images").iterdir())
    batch = torch.from_numpy(np.stack([decode(file) for file in files])).permute(0, 3, 1, 2)
    return zip(files, model(batch / 255).softmax(1)[:, 1].tolist(), strict=True)


def write(path, rows, **dialect):
    with path.open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.fixture(scope="module")
def export(scene, tmp_path_factory):
    root = tmp_path_factory.mktemp("closed")
    cues = [f"square={scene.masks}", f"top={save(root / 'top.png', ROWS < 9)}"]
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "export-edits",
                "--data",
                str(scene.images),
                "--out",
                str(root / "export"),
                *(f"--cue={c}" for c in cues),
            ]
        )
    return root / "export"


@pytest.mark.parametrize(("weight", "verdict"), [(8, "relies"), (0, "no_reliance")])
def test_the_round_trip_gives_the_audit_of_the_model_itself(
    cuecheck, scene, export, tmp_path, weight, verdict
):
    model = Reader(cue=weight)
    rows = [(file.name, 1 - p, p) for file, p in vendor_scores(export, model)]
    table = write(tmp_path / "s.csv", [("image", "p_well", "p_ill"), *rows])
    assert (
        cuecheck("import-scores", export, "--scores", table, "--out", tmp_path / "closed")[0] == 0
    )
    cues = {"square": scene.masks, "top": export.parent / "top.png"}
    direct = scene.audit(model, cues=cues, steps=("ablation", "probe"), out=tmp_path / "open")
    closed = AuditResult.load(tmp_path / "closed")
    assert [c.verdict for c in closed.cues] == [c.verdict for c in direct.cues]
    assert closed.cues[0].verdict == verdict

    def ill(folder, result):
        at = result.classes.index("ill")
        return {(r.image, r.condition): r.scores[at] for r in read_predictions(tmp_path / folder)}

    assert ill("closed", closed) == pytest.approx(ill("open", direct), abs=1e-5)
    assert (tmp_path / "closed" / "report.pdf").read_bytes().startswith(b"%PDF")
    assert cuecheck("repeat", tmp_path / "closed")[1].startswith("Match")


def test_the_exported_files_tell_nothing_of_patient_label_or_edit(export):
    names = [file.name for file in (export / "images").iterdir()]
    assert {(name[:4], len(name)) for name in names} == {("img-", 24)}
    assert (export / "scores.csv").read_text().splitlines() == [
        "image,p_ill,p_well",
        *(f"{n},," for n in sorted(names)),
    ]


def test_a_vendors_own_table_is_understood_and_a_faulty_one_explained(cuecheck, export, tmp_path):
    rows = [
        (f"C:\\in\\{f.stem.upper()}", f"{100 * p:.3f}".replace(".", ","))
        for f, p in vendor_scores(export, Reader())
    ]

    def run(rows):
        header = ("File", "Risk", "Answer")[: len(rows[0])]
        table = write(tmp_path / "s.csv", [("Batch 7",), header, *rows], delimiter=";")
        return cuecheck("import-scores", export, "--scores", table, "--out", tmp_path / "out")

    assert run(rows)[0] == 0
    assert AuditResult.load(tmp_path / "out").baseline.auc.value > 0.9
    for faulty, message in (
        ([(*row, "ill") for row in rows], "could be for either"),
        ([(name, 7) for name, _ in rows], "scale is unclear"),
        (rows[:9], "has no row for img-"),
        ([(rows[0][0], "failed"), *rows[1:]], '"failed" where a score should be'),
        ([*rows, (rows[0][0], "0"), (rows[0][0], "99")], "differing scores"),
    ):
        code, _, error = run(faulty)
        assert (code, message in error) == (2, True)


def test_an_export_never_overwrites_a_table_that_may_be_filled_in(cuecheck, scene, export):
    code, _, error = cuecheck("export-edits", "--data", scene.images, "--out", export)
    assert (code, "already holds scores.csv" in error) == (2, True)
