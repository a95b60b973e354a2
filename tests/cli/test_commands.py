import json
import shutil
import socket

import pytest

from audit_engine.project.project import Project
from tests.scenes import Reader, card, save_script


@pytest.fixture
def audit(cuecheck, scene, tmp_path):
    model = save_script(tmp_path / "model.pt", Reader(cue=8))
    (tmp_path / "model.json").write_bytes(card().as_json())
    usual = {"model": model, "data": scene.images, "out": tmp_path / "out", "only": "ablation"}

    def run(*extra, **options):
        pairs = [part for name, value in (usual | options).items() for part in (f"--{name}", value)]
        return cuecheck("audit", *pairs, "--trust-model", *extra)

    return run


def test_an_audit_writes_the_fixed_fields_and_opens_no_connection(
    audit, scene, tmp_path, monkeypatch
):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("network use"))
    code, out, _ = audit(
        "--no-cache", cue=f"square={scene.masks}", only="ablation,probe,report", precision="float32"
    )
    result = json.loads((tmp_path / "out" / "audit.json").read_bytes())
    assert (code, result["format"], result["baseline"]["images"]) == (0, 1, 120)
    assert {"external", "groups", "findings", "skipped"} < set(result)
    (cue,) = result["cues"]
    for estimate in (cue["effect"], cue["reversed"]["auc"], cue["cue_only"]["auc"]):
        assert estimate["low"] <= estimate["value"] <= estimate["high"]
    assert "square: relies" in out
    assert str(tmp_path / "out" / "report.pdf") in out

    assert (cue["answer"], cue["cost"]["low"] > 0, cue["at_most"] > 0.5) == ("shortcut", True, True)

    assert audit(only="baseline", tolerance="2.5")[0] == 0
    assert not (tmp_path / "out" / "report.pdf").exists()
    assert (
        json.loads((tmp_path / "out" / "audit.json").read_bytes())["settings"]["tolerance"] == 2.5
    )
    code, _, errors = audit(only="baseline", tolerance="0")
    assert (code, "tolerance" in errors) == (2, True)


def test_a_broken_image_is_listed_and_the_masks_stay_on_their_images(audit, scene, tmp_path):
    images = shutil.copytree(scene.images, tmp_path / "images")
    broken = sorted(scene.names)[0]
    (images / broken).write_bytes((images / broken).read_bytes()[:300])
    code, out, _ = audit(data=images, cue=f"square={scene.masks}")
    result = json.loads((tmp_path / "out" / "audit.json").read_bytes())
    assert code == 0
    assert f"Skipped {broken}: the file is damaged or cut short." in out
    assert [item["image"] for item in result["skipped"]] == [broken]
    assert result["cues"][0]["without_cue"]["confusion"][1][1] < 5


def test_copies_of_an_image_are_reported(audit, scene, tmp_path):
    images = shutil.copytree(scene.images, tmp_path / "images")
    shutil.copy(images / scene.names[0], images / "ill" / "copy.png")
    assert "whose labels differ: 1." in audit(data=images, only="data")[1]


def test_bad_input_exits_2_with_cause_and_remedy(audit, scene, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.pt").write_text("not a model")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "model.pt").read_bytes()[:500])
    (tmp_path / "cats.json").write_bytes(card(("cat", "dog")).as_json())
    for options, message in (
        ({"model": tmp_path / "notes.pt"}, "is not a model file"),
        ({"model": tmp_path / "cut.pt"}, "damaged or cut short"),
        ({"model": tmp_path / "absent.pt"}, "no such file"),
        ({"data": tmp_path / "empty"}, "holds no usable image"),
        ({"card": tmp_path / "cats.json"}, 'knows "cat", "dog", and not "ill", "well"'),
        ({"cue": "square"}, "is not NAME=PATH"),
        ({"cue": "square=nowhere"}, "does not exist"),
        ({"only": "ablate"}, 'does not know "ablate"'),
        ({"disease": "flu"}, 'no class "flu"'),
        ({"out": scene.images / "out"}, "never written to"),
        ({"out": tmp_path / "notes.pt"}, "cannot be created"),
    ):
        code, _, error = audit(**options)
        cause, remedy = error.splitlines()[-2:]
        assert (code, message in cause) == (2, True), error
        assert len(remedy) > 10


def test_a_project_never_grants_trust(cuecheck, scene, tmp_path):
    project = Project.create(tmp_path / "project")
    model = save_script(tmp_path / "m.pt", Reader())
    project.state = project.state.changed(model=str(model), card=card(), data=str(scene.images))
    project.save()
    arguments = ("audit", project.folder, "--out", tmp_path / "out", "--only", "baseline")
    code, _, error = cuecheck(*arguments)
    assert (code, "--trust-model" in error) == (2, True)
    assert cuecheck(*arguments, "--trust-model")[0] == 0


def test_a_mistyped_command_is_not_taken_for_a_new_project(cuecheck, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cuecheck("dmeo")[0] == 2
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif("sys.platform != 'linux'", reason="other systems always have a display")
def test_with_no_display_the_demo_is_audited(cuecheck, home, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    code, out, _ = cuecheck()
    assert code == 0
    assert "synthetic" in out
    assert out.index("ruler: relies") < out.index("ruler: no_reliance")
    assert f"Report: {home / 'demo-report' / 'report.pdf'}" in out
    assert (home / "demo-report" / "report.pdf").read_bytes().startswith(b"%PDF")
