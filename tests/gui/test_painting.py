import os

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from audit_engine.data.masks import decode_mask
from tests.gui.user import LEFT

CONTROL = Qt.KeyboardModifier.ControlModifier


def saved(project):
    """The masks on disk, by image."""
    files = sorted((project.folder / "masks").rglob("*.png"))
    return {file.name: decode_mask(file.read_bytes()) for file in files}


def only(project):
    (mask,) = saved(project).values()
    return mask


def test_each_stroke_is_on_disk_at_once_and_is_one_undo_step(painter, project):
    painter.press("r")
    painter.drag((10, 5), (20, 9), (30, 15))
    rectangle = np.zeros((48, 48), bool)
    rectangle[5:15, 10:30] = True
    assert np.array_equal(only(project), rectangle)

    painter.press("e")
    painter.drag((20, 2), (20, 10), (20, 20))
    erased = only(project)
    assert not erased[:, 19:21].any()
    assert erased[5:15, 10:17].all()

    painter.press("z", CONTROL)
    assert np.array_equal(only(project), rectangle)
    painter.press("z", CONTROL)
    assert saved(project) == {}
    painter.click("Redo")
    painter.click("Redo")
    assert np.array_equal(only(project), erased)


def test_brackets_change_the_brush(painter, project):
    painter.drag((24, 24))
    small = only(project).sum()
    for _ in range(6):
        painter.press("]")
    painter.drag((24, 24))
    assert only(project).sum() > 5 * small > 0


def test_the_wheel_zooms_at_the_cursor_and_dragging_pans_without_painting(painter, project):
    canvas = painter.canvas
    cursor = canvas.to_screen(QPointF(10, 10))
    none = (
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    pixel = (canvas.to_screen(QPointF(11, 10)) - cursor).x()
    QApplication.sendEvent(canvas, QWheelEvent(cursor, cursor, QPoint(), QPoint(0, 360), *none))
    assert canvas.to_screen(QPointF(10, 10)) == cursor
    assert (canvas.to_screen(QPointF(11, 10)) - cursor).x() == pytest.approx(pixel * 1.25**3)

    painter.drag((10, 10), (12, 10), button=Qt.MouseButton.MiddleButton)
    QTest.keyPress(canvas, Qt.Key.Key_Space)
    painter.drag((10, 10), (10, 13))
    QTest.keyRelease(canvas, Qt.Key.Key_Space)
    moved = canvas.to_image(cursor)
    assert (moved.x(), moved.y()) == pytest.approx((8, 7), abs=0.1)
    assert saved(project) == {}
    painter.drag((14.5, 12.5))
    assert np.argwhere(only(project)).mean(axis=0) == pytest.approx((12, 14), abs=0.6)


def test_n_records_absence_and_moves_on_but_the_eraser_records_nothing(painter, project):
    painter.press("n")
    painter.sees("Image 2 of 120")
    painter.press("e")
    painter.drag((5, 5), (9, 9))
    assert not only(project).any()
    painter.press("a")
    painter.sees("Recorded as not in this image.")


def test_erasing_a_stray_dab_leaves_the_image_unreviewed(painter, project):
    painter.drag((24, 24))
    painter.press("e")
    painter.press("]")
    painter.drag((23, 24), (25, 24))
    assert saved(project) == {}


def test_n_acts_before_the_next_key(painter, project):
    painter.press("n")
    assert len(saved(project)) == 1


def test_one_unwritable_mask_does_not_hold_up_the_others(painter, project):
    first = next(iter(painter.session.inputs.position))
    blocked = project.folder / "masks" / "square-1" / first.partition("/")[0]
    blocked.parent.mkdir(parents=True)
    blocked.touch()
    painter.drag((24, 24))
    painter.press("d")
    painter.drag((5, 5))
    assert only(project)[5, 5]
    blocked.unlink()
    assert painter.session.flush()


def test_undo_returns_to_the_image_and_restores_what_n_removed(painter, project):
    painter.drag((5, 5), (9, 9))
    painted = only(project)
    painter.press("n")
    painter.sees("had paint on it")
    painter.press("z", CONTROL)
    painter.sees("Image 1 of 120")
    assert np.array_equal(only(project), painted)
    assert np.array_equal(painter.canvas.active.mask(), painted)


def test_changing_image_in_mid_stroke_keeps_the_stroke_on_its_own_image(painter, project):
    first = next(iter(painter.session.inputs.position))
    painter.drag((5, 5), (20, 5), release=False)
    painter.press("d")
    painter.sees("Image 2 of 120")
    QTest.mouseRelease(painter.canvas, LEFT)
    assert list(saved(project)) == [f"{first.rpartition('/')[2]}.png"]
    assert only(project)[5, 5:20].all()


def test_the_project_reopens_as_it_was_left(painter, project):
    painter.press("d")
    painter.sees("Image 2 of 120")
    painter.drag((5, 5), (20, 30))
    painter.window.close()
    painter.launch(project.folder)
    painter.sees("Image 2 of 120")
    painter.sees("1 marked, 0 without")
    assert np.array_equal(painter.canvas.active.mask(), only(project))


def test_a_fixed_region_is_painted_once_and_deleting_it_can_be_undone(painter, project):
    painter.click("Add cue")
    painter.type_into(painter.visible(QLineEdit)[0], "<b>corner</b>")
    painter.click("It is the same region in every image")
    painter.click("Add cue")
    painter.press("r")
    painter.drag((-1, -1), (24, 12))
    painter.press("d")
    painter.sees("Image 2 of 120")
    assert painter.canvas.active.mask().mean() == pytest.approx(1 / 8, abs=0.005)
    painter.click("Delete")
    painter.sees("“<b>corner</b>” was deleted.")
    painter.press("z", CONTROL)
    assert [cue.kind for cue in painter.session.state.cues] == ["per_image", "fixed"]
    assert list(saved(project)) == ["region.png"]


def test_importing_masks_never_replaces_painted_work(painter, project, scene):
    painter.drag((24, 24))
    painted = only(project)
    painter.choose(("Masks", "Import masks"), scene.masks)
    painter.sees("119 masks imported.")
    painter.sees("left as they were: 1.")
    masks = saved(project)
    assert sum(np.array_equal(mask, painted) for mask in masks.values()) == 1
    assert np.array_equal(
        masks["secret0001.png.png"], decode_mask((scene.masks / scene.names[1]).read_bytes())
    )
    marked = sum(mask.any() for mask in masks.values())
    painter.sees(f"{marked} marked, {120 - marked} without")


def test_a_stroke_that_the_disk_refuses_is_kept_and_saved_later(painter, project, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        painter.drag((5, 5), (20, 5))
        painter.sees("not saved yet")
        assert "Marked and saved" not in painter.screen()
        painter.press("d")
        painter.window.close()
        painter.sees("Some of your work is not saved")
        painter.click("Cancel")
    painter.click("Retry")
    assert only(project)[5, 5:20].all()
    assert not painter.window.notice.isVisible()
    painter.press("a")
    painter.sees("Marked and saved")


def test_a_damaged_mask_is_reported_and_never_painted_over(painter, project):
    painter.drag((5, 5))
    (file,) = (project.folder / "masks").rglob("*.png")
    file.write_bytes(b"damaged")
    painter.press("d")
    painter.press("a")
    painter.sees("cannot be read")
    painter.drag((5, 5), (9, 9))
    painter.press("n")
    assert file.read_bytes() == b"damaged"


def test_a_drive_that_goes_and_comes_back_loses_no_mask(painter, project, tmp_path):
    painter.press("r")
    painter.drag((10, 5), (30, 15))
    painter.press("d")
    painter.drag((10, 5), (20, 15))
    project.folder.rename(tmp_path / "away")
    project.folder.touch()  # Nothing can now be read or written there.
    painter.drag((10, 25), (20, 35))
    painter.sees("not saved yet")
    painter.press("a")
    painter.sees("cannot be reached")
    project.folder.unlink()
    (tmp_path / "away").rename(project.folder)
    painter.drag((0, 0), (4, 4))  # It must not replace the first mask, which could not be shown.
    painter.click("Retry")
    assert [mask.sum() for mask in saved(project).values()] == [200, 200]
