import shutil

from audit_engine import AuditResult
from tests.scenes import Layered, make_scene, save_script


def test_a_clinician_plans_exports_and_repairs(user, project, tmp_path, scene):
    training = make_scene(tmp_path / "train", count=200, rates=(0.05, 0.95), seed=1)
    shutil.copy(scene.images / scene.names[1], training.images / "ill/copy.png")
    shutil.copy(scene.masks / scene.names[1], training.masks / "ill/copy.png")
    for name in scene.names:
        (project.masks.folder / "square-1" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(scene.masks / name, project.masks.folder / "square-1" / f"{name}.png")
    project.state = project.state.changed(
        model=str(save_script(tmp_path / "old.pt", Layered())),
        settings=project.state.settings.changed(steps=("ablation", "report")),
    )
    project.save()
    user.window.open_project(project.folder)
    user.session.inputs.trust_model()
    user.click("Fix a shortcut")
    user.choose("Choose the training images…", training.images)
    user.choose("I have their masks…", training.masks)
    user.click("Make a collection plan")
    user.sees("“well” images with “square”.")

    user.click("Export…")
    user.click("A copy with the cues removed")
    user.choose("Choose a folder…", tmp_path)
    user.sees("Saved as")
    assert (
        len(list((tmp_path / "CueCheck training data/images").rglob("*.png"))) == 200
    )  # Less the copy.

    user.click("Back")
    user.click("Repair the model")
    user.click("Cancel")
    user.click("Repair the model")
    user.sees("overlap the audited ones")
    user.click("Leave them out")
    user.sees("In the new one, no such effect was found.")
    (run,) = user.session.project.runs("repairs")
    assert AuditResult.load(run / "after").cues[0].verdict == "no_reliance"
    user.choose("Save the model and report…", tmp_path)
    user.sees("Saved as")
    kept = sorted(file.name for file in (tmp_path / "CueCheck repaired model").iterdir())
    assert kept == ["repaired-model.json", "repaired-model.pt", "report.pdf"]

    masks = user.session.state.training_masks
    user.session.update(training_masks={})
    user.sees("This repair is out of date.")
    user.session.update(training_masks=masks)
    user.wait(lambda: "out of date" not in user.screen())
    user.click("Set up")
    save_script(tmp_path / "old.pt", Layered(rows=((0.0, 0.0), (1.0, 0.0))))
    user.click("Fix a shortcut")
    user.sees("This repair is out of date.")
