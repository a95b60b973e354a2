"""Telling a mark from the tissue under the paint, and carrying only the mark."""

import numpy as np
import pytest

from audit_engine.cues.insertion import transplant
from audit_engine.cues.placement import Placement
from audit_engine.cues.refined_mask import Appearance, RefinedMask
from audit_engine.data.cue import Region
from audit_engine.data.masks import encode_mask, grown

ROWS, COLUMNS = np.indices((160, 160))


def region(mask):
    return Region((encode_mask(mask),))


def rgb(grey):
    return np.stack([np.clip(grey, 0, 255).astype(np.uint8)] * 3, axis=2)


def disc(row, column, radius):
    return np.hypot(ROWS - row, COLUMNS - column) < radius


def cross(row, column):
    down, across = abs(ROWS - row), abs(COLUMNS - column)
    return (np.minimum(down, across) == 0) & (np.maximum(down, across) <= 4)


def test_light_lines_are_cut_out_without_the_dark_lesion_between_them():
    lesion, marks = disc(80, 80, 8), cross(80, 66) | cross(80, 94)
    pixels = rgb(np.where(marks, 250, 120 - 90 * lesion))
    paint = region(disc(80, 80, 24))
    assert RefinedMask.of(pixels, paint).hole(lesion.shape)[lesion].all()
    hole = RefinedMask.of(pixels, paint, Appearance(1, 130)).hole(lesion.shape)
    assert hole[marks].all()
    assert not hole[lesion].any()


def test_a_strong_mark_that_is_unlike_the_rest_is_still_taken():
    mark = disc(80, 80, 8)
    refined = RefinedMask.of(rgb(120 + 100 * mark), region(disc(80, 80, 20)), Appearance(-1))
    assert refined.hole(mark.shape)[mark].all()


@pytest.mark.parametrize(("donor", "host"), [(220, 90), (90, 220)])
def test_ink_dims_the_host_in_the_ratio_that_it_dimmed_the_donor(donor, host):
    light = 1 - 0.5 * disc(80, 80, 6)
    found = transplant(rgb(np.full(light.shape, host)), rgb(donor * light), disc(80, 80, 12))
    assert np.abs(found.astype(int) - rgb(host * light)).max() <= 6


def test_calipers_keep_their_size_and_land_on_the_edge_of_another_lesion():
    placement = Placement(region(disc(80, 80, 41)), region(disc(50, 100, 16)))
    moved = placement.move(cross(80, 40) | cross(80, 120)).mask
    rows, columns = np.nonzero(moved)
    assert moved.sum() == 2 * cross(80, 40).sum()
    assert rows.mean() == pytest.approx(50, abs=1)
    assert (columns.min() + 4, columns.max() - 4) == pytest.approx((85, 115), abs=1)


def test_the_dark_outline_of_light_text_goes_with_it():
    letters = cross(80, 80)
    outline = grown(letters, 2)
    pixels = rgb(np.where(letters, 255, 130 * ~outline))
    refined = RefinedMask.of(pixels, region(disc(80, 80, 20)), Appearance(1, 250))
    assert refined.hole(letters.shape)[[78, 82], 77].all()


def test_a_yellow_mark_is_taken_where_it_is_darker_than_bright_tissue():
    pixels = rgb(np.full(ROWS.shape, 235))
    pixels[cross(80, 80)] = (255, 245, 120)
    refined = RefinedMask.of(pixels, region(disc(80, 80, 20)), Appearance(1, 150))
    hole = refined.hole(ROWS.shape)
    assert hole[cross(80, 80)].all()
