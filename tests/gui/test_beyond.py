from pypdf import PdfReader

from audit_engine.project.mask_folder import MaskKey
from audit_engine.schema import AuditResult
from tests.gui.test_journeys import open_section
from tests.scenes import Reader, make_scene, save_script


def test_other_sets_and_a_rival_model_reach_their_reports(user, project, scene, tmp_path):
    own, rival = (
        save_script(tmp_path / f"{n}.pt", Reader(cue=c)) for n, c in (("own", 8), ("rival", 0))
    )
    away = make_scene(tmp_path / "Northgate", rates=(0.5, 0.5), seed=1)
    foreign = make_scene(tmp_path / "Zoo", count=4, classes=("cat", "dog"))
    for name in scene.names:
        project.masks.write(
            MaskKey.of(project.state.cues[0], name), (scene.masks / name).read_bytes()
        )
    settings = project.state.settings.changed(steps=("ablation",))
    view = project.state.view.changed(step=0)
    project.state = project.state.changed(model=str(own), settings=settings, view=view)
    project.save()
    user.window.open_project(project.folder)
    user.click("I trust it")
    user.choose("Add images from elsewhere…", foreign.images)
    user.sees("The set “Zoo” cannot be used")
    user.click("Remove")
    user.choose("Add images from elsewhere…", away.images)
    user.sees("Ready, 120 images")

    user.click("Audit")
    user.click("Run the audit")
    user.click("Show the details")
    open_section(user, "External sets")
    user.sees("On “Northgate”, balanced accuracy is")
    assert AuditResult.load(user.session.runs.latest.folder).external[0].gap.low > 0

    user.click("Compare models")
    user.choose("Add a model…", rival)
    user.click("Save")
    user.sees("It can run code on your computer")
    user.click("I trust it")
    user.click("Compare")
    user.sees("Of these models, prefer “rival”")
    user.choose("Export PDF…", tmp_path / "comparison.pdf")
    user.sees("Saved as")
    assert "prefer “rival”" in PdfReader(tmp_path / "comparison.pdf").pages[0].extract_text()
    user.click("Remove")
    user.sees("This comparison is out of date")
