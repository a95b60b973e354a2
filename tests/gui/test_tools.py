import json
import shutil

import numpy as np
import pydicom.examples
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QDoubleSpinBox

from audit_engine.data.mask_origin import Origin
from audit_engine.data.masks import decode_mask
from audit_engine.project.mask_folder import MaskKey
from tests.gui.test_painting import CONTROL, only, saved
from tests.scenes import DISC, save


def test_a_polygon_is_one_stroke_and_escape_drops_it(painter, project):
    painter.press("p")
    for key in (Qt.Key.Key_Escape, Qt.Key.Key_Return):
        assert saved(project) == {}
        for corner in ((4, 4), (44, 4), (4, 44)):
            painter.drag(corner)
        painter.press(key)
    assert only(project).sum() == pytest.approx(800, abs=40)
    painter.press("z", CONTROL)
    assert saved(project) == {}


def test_the_wand_takes_the_like_pixels_and_g_and_s_grow_and_shrink(painter, project):
    painter.press("w")
    painter.drag((24, 24))
    taken = only(project)
    assert taken[DISC].all()
    assert taken.sum() < 1.4 * DISC.sum()
    painter.press("g")
    assert only(project).sum() > taken.sum()
    painter.press("s")
    painter.press("s")
    assert 0.8 * DISC.sum() < only(project).sum() < taken.sum()


def test_c_copies_the_mask_onward_and_presets_add_to_it(painter, project):
    painter.drag((20, 24), (28, 24))
    painter.press("c")
    painter.wait(lambda: len(saved(project)) == 2)
    first, second = saved(project).values()
    assert np.array_equal(first, second)
    painter.from_menu("Masks", "Add the corners")
    mask = painter.canvas.active.mask()
    assert (mask[0, 0], mask[0, 24], mask[24, 24]) == (True, False, True)


def test_all_outside_the_anatomy(user, project):
    cues = (*project.state.cues, project.new_cue("disc", "anatomy"))
    project.state = project.state.changed(cues=cues)
    project.save()
    user.window.open_project(project.folder)
    assert user.canvas.active
    user.session.marks.record(cues[1], user.session.state.view.image, DISC, "plain")
    user.from_menu("Masks", "Add all outside")
    mask = user.canvas.active.mask()
    assert (mask[DISC].any(), mask[:8].all()) == (False, True)


def test_a_typed_level_changes_the_view_of_each_image_and_nothing_else(painter, project):
    def grey():
        shot = painter.canvas.grab().toImage()
        return shot.pixelColor(painter.canvas.to_screen(QPointF(12, 24)).toPoint()).green()

    before = grey()
    painter.from_menu("View", "Reset")
    (level,) = (
        f for f in painter.window.findChildren(QDoubleSpinBox) if f.accessibleName() == "Level"
    )
    level.setValue(177.5)
    assert grey() == pytest.approx(before - 50, abs=2)
    painter.press("d")
    painter.sees("Image 2 of")
    assert grey() == pytest.approx(40, abs=8)
    assert saved(project) == {}


def test_labelme_files_come_in_and_masks_go_out(painter, project, scene, tmp_path):
    (tmp_path / "drawn").mkdir()
    shapes = [
        {"label": "Square", "shape_type": "rectangle", "points": [[9, 5], [2, 1]]},
        {"label": "lesion", "points": [[20, 20], [30, 20], [30, 30]]},
    ]
    for name, drawn in (("secret0000", shapes), ("secret0001", shapes[1:])):
        values = {"shapes": drawn, "imageWidth": 48, "imageHeight": 48}
        (tmp_path / "drawn" / f"{name}.json").write_text(json.dumps(values))
    painter.choose(("Masks", "Import masks"), tmp_path / "drawn")
    painter.sees("2 masks imported.")
    painter.sees("1 marked, 1 without")
    painter.choose(("Masks", "Export"), tmp_path)
    painter.sees("2 masks saved")
    mask = decode_mask((tmp_path / "Masks of square-1/well/secret0000.png.png").read_bytes())
    assert (mask.sum(), mask[1:6, 2:10].all()) == (40, True)


def test_a_late_proposal_never_replaces_a_mask_that_was_imported(painter, project):
    key, marks, outcomes = MaskKey("square-1", "well/secret0000.png"), painter.session.marks, []
    project.masks.write(key, Origin().stamped(DISC))
    marks.offer({key: Origin("proposed").stamped(~DISC)}, outcomes.append)
    assert painter.wait(lambda: outcomes) == [0]
    assert np.array_equal(only(project), DISC)


def test_undo_survives_an_import_and_proposals(painter, project, scene):
    painter.drag((24, 24))
    painted, outcomes = only(project), []
    painter.choose(("Masks", "Import masks"), scene.masks)
    painter.sees("119 masks imported.")
    painter.press("z", CONTROL)
    assert np.array_equal(only(project), painted)
    key = MaskKey("square-1", painter.session.inputs.images.cases[5].name)
    painter.session.marks.offer({key: Origin("proposed").stamped(DISC)}, outcomes.append)
    painter.wait(lambda: outcomes)
    painter.press("z", CONTROL)
    assert np.array_equal(only(project), DISC)
    painter.click("Redo")
    assert len(saved(project)) == 2


def test_dragging_the_window_shows_what_eight_bits_cannot(user, project, tmp_path):
    values = np.full((48, 48), 60_030, np.uint16)
    values[:, 24:], values[0, 0] = 60_090, 65_535
    for label in ("ill", "well"):
        save(tmp_path / "deep" / label / "1.png", values)
    project.state = project.state.changed(data=str(tmp_path / "deep"))
    project.save()
    user.window.open_project(project.folder)
    canvas = user.canvas

    def halves():
        shot = canvas.grab().toImage()
        return [shot.pixelColor(canvas.to_screen(QPointF(x, 20)).toPoint()).red() for x in (12, 36)]

    assert halves() == [234, 234]
    user.drag((30, 24), (20, 20), button=Qt.MouseButton.RightButton)
    centre, width = canvas.grey_window.levels
    assert (centre < 127, width < 200, saved(project)) == (True, True, {})
    canvas.grey_window.set_own(60_060, 120)
    assert halves() == pytest.approx([64, 192], abs=1)
    user.press("0")
    assert halves() == [234, 234]


def test_the_canvas_has_most_of_a_small_screen(painter):
    painter.window.setGeometry(0, 0, 1366, 730)
    painter.wait(lambda: painter.window.size().toTuple() == (1366, 730))
    painter.wait(lambda: painter.canvas.width() * painter.canvas.height() > 0.6 * 1366 * 768)


def test_undo_with_two_corners_drops_only_those(painter, project):
    painter.drag((24, 24))
    painter.press("p")
    painter.drag((4, 4))
    painter.press("z", CONTROL)
    assert only(project)[24, 24]


def test_marks_count_unless_the_image_was_picked_for_the_models_answer(painter, project):
    painter.drag((24, 24))
    painter.sees("Mark it in 9 more")
    names = ["well/secret0100.png", "well/secret0102.png"]
    painter.session.singled_out.emit(names, names[1], "behind that figure.")
    painter.sees("Image 2 of 2")
    painter.drag((24, 24))
    assert Origin.of(project.masks.read(MaskKey("square-1", names[1]))).kind == "previewed"
    painter.click("Back to all images")
    painter.sees("Mark it in 9 more")
    painter.sees("Cannot confirm the cue: 1 image")


def test_a_ct_has_presets_in_hounsfield_units(user, project, tmp_path):
    for label in ("ill", "well"):
        (tmp_path / "ct" / label).mkdir(parents=True)
        shutil.copy(pydicom.examples.get_path("ct"), tmp_path / "ct" / label / "1.dcm")
    project.state = project.state.changed(data=str(tmp_path / "ct"))
    project.save()
    user.window.open_project(project.folder)
    window = user.canvas.grey_window
    user.from_menu("View", "CT, lung")
    assert window.caption == "Window 1,500, level -600 (0 resets)"
