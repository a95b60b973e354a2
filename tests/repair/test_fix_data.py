import csv
import shutil

import numpy as np
import pytest
from PIL import Image

from audit_engine import DataFix, InputError, fix_data
from audit_engine.data.folders import load_images
from audit_engine.data.mask_origin import Origin
from tests.repair.test_repair import digests
from tests.scenes import make_scene


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def red_rates(folder):
    """The share of each class's images that really show the square."""
    copy, seen = load_images(folder / "images", folder / "labels.csv"), {"well": [], "ill": []}
    for case in copy.cases:
        pixels = np.asarray(Image.open(copy.folder / case.name)).astype(int)
        seen[case.label].append((pixels[..., 0] - pixels[..., 1]).max() > 60)
    return {label: (len(flags), np.mean(flags)) for label, flags in seen.items()}


def test_the_plan_says_what_to_collect_and_the_weights_balance(cuecheck, tmp_path, training):
    code, said, _ = cuecheck(
        "fix-data",
        "--data",
        training.images,
        "--cue",
        f"@ruler={training.masks}",
        "--out",
        tmp_path,
    )
    well, ill = (training.has_cue[training.labels == at].sum() for at in (0, 1))
    assert code == 0
    assert f"Add about {ill - well} “well” images with “@ruler”." in said
    assert f"Add about {ill - well} “ill” images without “@ruler”." in said
    assert {row["name"] for row in rows_of(tmp_path / "plan.csv")} == {"'@ruler"}
    cued = dict(zip(training.names, training.has_cue, strict=True))
    totals = {"well": 0, "ill": 0}
    for row in rows_of(tmp_path / "weights.csv"):
        totals[row["label"]] += float(row["weight"]) * cued[row["image"]]
    assert totals["well"] == pytest.approx(totals["ill"], rel=1e-4)
    assert DataFix.load(tmp_path).subset_images == 2 * (well + 100 - ill)


@pytest.mark.parametrize(("kind", "rate"), [("removed", 0), ("randomised", 0.5), ("balanced", 0.5)])
def test_a_copy_loses_the_link_and_the_original_is_untouched(tmp_path, training, kind, rate):
    before = digests(training.root)
    options = {"data": training.images, "cues": {"square": training.masks}, "copy": kind}
    fix = fix_data(out=tmp_path, **options)
    for count, found in red_rates(tmp_path).values():
        assert count == (fix.subset_images // 2 if kind == "balanced" else 100)
        assert found == pytest.approx(rate, abs=0.12 * bool(rate))
    assert digests(training.root) == before
    with pytest.raises(InputError, match="already holds"):
        fix_data(out=tmp_path, **options)
    with pytest.raises(InputError, match="never written to"):
        fix_data(out=training.images / "copy", **options)


def test_a_site_with_one_class_can_only_be_mended_by_new_images(tmp_path, training):
    rows = [
        (n, n.split("/")[0], "North" if n.startswith("ill") else "South") for n in training.names
    ]
    with (table := tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "label", "Hospital"), *rows])
    fix = fix_data(data=training.images, labels=table, out=tmp_path / "out")
    assert fix.classes == ("ill", "well")
    assert {row.value: row.wanted for row in fix.plan[0].rows} == {
        "North": (0, 100),
        "South": (100, 0),
    }
    assert [finding.code for finding in fix.findings] == ["cannot_balance"]
    assert not (tmp_path / "out/weights.csv").exists()


def test_a_table_that_is_being_read_is_never_replaced(tmp_path, training):
    options = {"data": training.images, "cues": {"square": training.masks}, "out": tmp_path}
    fix_data(**options)
    subset = (tmp_path / "balanced.csv").read_bytes()
    with pytest.raises(InputError, match="already holds balanced"):
        fix_data(labels=tmp_path / "balanced.csv", **options)
    assert (tmp_path / "balanced.csv").read_bytes() == subset


def test_a_rare_cue_on_one_class_alone_is_planned_for(tmp_path):
    rare = make_scene(tmp_path, count=600, rates=(0, 0.04))
    (table,) = fix_data(data=rare.images, cues={"square": rare.masks}).plan
    assert table.rows[0].wanted == (0, rare.has_cue.sum())


def test_images_in_no_part_are_kept_and_the_test_part_is_accounted_for(tmp_path, training):
    parts = ["train"] * 120 + [""] * 50 + ["test"] * 30
    rows = [(n, n.split("/")[0], part) for n, part in zip(training.names, parts, strict=True)]
    with (table := tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "label", "split"), *rows])
    fix = fix_data(data=training.images, labels=table, cues={"square": training.masks})
    assert fix.images == 170
    assert [(each.code, each.text[-3:]) for each in fix.findings] == [("other_parts", "30.")]


def test_proposals_that_come_as_files_are_still_called_proposals(tmp_path, training):
    masks = shutil.copytree(training.masks, tmp_path / "masks")
    for name in training.names[:40]:
        mask = np.asarray(Image.open(masks / name))
        (masks / name).write_bytes(Origin("proposed", 0.9).stamped(mask))
    (cue,) = fix_data(data=training.images, cues={"square": masks}).cues
    assert (cue.given, cue.proposed) == (160, 40)


def test_a_link_is_found_where_each_patient_has_images_of_both_classes(tmp_path):
    scene = make_scene(tmp_path, count=60, rates=(0.1, 0.9))
    rows = (f"{name},{name.split('/')[0]},P{at // 2}" for at, name in enumerate(scene.names))
    table = tmp_path / "labels.csv"
    table.write_text("\n".join(["image,label,patient_id", *rows]))
    fix_data(data=scene.images, labels=table, cues={"square": scene.masks}, out=tmp_path / "out")
    wanted = [int(row["wanted"]) for row in rows_of(tmp_path / "out/plan.csv")]
    assert sorted(wanted) == [0, 0, 24, 24]
