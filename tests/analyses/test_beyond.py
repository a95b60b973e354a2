"""Attributes, other sets, leaks and whole-image cues, through real files."""

import csv
import io
import shutil

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from pypdf import PdfReader

from audit_engine import InputError
from audit_engine.data.decoding import decode
from audit_engine.report.export import exported_files
from audit_engine.report.sections.external import describe
from audit_engine.schema.predictions import read_predictions
from tests.scenes import Reader, make_scene, save


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def table_of(scene, path, **columns):
    rows = [
        {"image": name, "label": scene.classes[label], **{k: v[at] for k, v in columns.items()}}
        for at, (name, label) in enumerate(zip(scene.names, scene.labels, strict=True))
    ]
    return write_table(path, rows)


def subjects(result, code):
    return [finding.subject for finding in result.findings if finding.code == code]


def pages(folder):
    return [" ".join(p.extract_text().split()) for p in PdfReader(folder / "report.pdf").pages]


def test_a_site_that_coincides_with_the_label_comes_before_all_else(scene, tmp_path):
    table = table_of(
        scene,
        tmp_path / "labels.csv",
        age=[40 + at % 30 if label else "" for at, label in enumerate(scene.labels)],
        Scan_Site=np.where(scene.labels, "North", "South"),
        accession=range(1000, 1120),
        diagnosis=np.where(scene.labels, "bad", "good"),
    )
    result = scene.audit(
        Reader(), labels=table, steps=("ablation", "data", "report"), out=tmp_path / "o"
    )
    assert (result.findings[0].code, result.findings[0].subject) == (
        "label_confounded",
        "Scan_Site",
    )
    assert subjects(result, "label_confounded") == ["Scan_Site", "age"]
    assert {group.attribute for group in result.groups} == {"Scan_Site", "age"}
    assert result.cues[0].verdict == "no_reliance"
    first, *rest = pages(tmp_path / "o")
    assert first.index("cannot validate the model") < first.index("Missed")
    assert "Low error rates prove nothing on these images" in first
    assert "no effect" not in first.lower()
    assert "1007" not in " ".join(rest)


def test_a_file_format_that_gives_away_the_label_is_found_without_a_table(tmp_path):
    scene = make_scene(tmp_path, count=40)
    for file in (scene.images / "ill").iterdir():
        Image.open(file).resize((60, 48)).save(file.with_suffix(".jpg"), quality=70)
        file.unlink()
    result = scene.audit(Reader(), cues={}, steps=("data",))
    facts = {each.name: each.confounding for each in result.attributes}
    assert set(subjects(result, "label_confounded")) == set(facts)
    assert facts["compression"].counts == {"70": (0, 20), "not recorded": (20, 0)}
    assert set(facts) == {"image size", "aspect ratio", "file format", "compression"}


def test_groups_hold_their_own_rows_and_the_worst_is_named(scene, tmp_path):
    table = table_of(
        scene,
        tmp_path / "labels.csv",
        marker=scene.has_cue.astype(int),
        age=np.arange(120) // 2 + 20,
        ward=["rare"] * 4 + ["Main", "main "] * 58,
    )
    result = scene.audit(Reader(disc=0, cue=8), labels=table, steps=(), out=tmp_path / "out")
    groups = {(group.attribute, group.value): group for group in result.groups}
    assert [value for name, value in groups if name == "age"] == [
        "20 to 34",
        "35 to 49",
        "50 to 64",
        "65 to 79",
    ]
    assert [(g.images, g.small) for (name, _), g in groups.items() if name == "ward"] == [
        (116, False),
        (4, True),
    ]
    marked = groups["marker", "1"]
    assert (marked.sensitivity.value, marked.specificity.value) == (1, 0)
    rows = [row for row in read_predictions(tmp_path / "out") if marked.key in row.counts_in]
    assert {row.image for row in rows} == set(np.array(scene.names)[scene.has_cue])
    split = result.cues[0].split
    assert (split.points_to, split.helped.value, split.hindered.value, split.relative_drop) == (
        "ill",
        1,
        0,
        1,
    )
    assert subjects(result, "split_reliance") == ["marker"]


def test_a_cue_is_told_from_a_column_of_the_same_name(scene, tmp_path):
    table = table_of(scene, tmp_path / "labels.csv", Square=scene.has_cue.astype(int))
    result = scene.audit(Reader(cue=8), labels=table, steps=())
    assert any(b"square, as painted" in content for _, content in exported_files(result))


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """Their files have the same names as the test set's."""
    root = tmp_path_factory.mktemp("elsewhere")
    rates = {"keeps": (0.1, 0.9), "breaks": (0.5, 0.5)}
    return {n: make_scene(root / n, rates=r, seed=at) for at, (n, r) in enumerate(rates.items(), 1)}


@pytest.mark.parametrize("source", ["masks", "attribute", "finder"])
def test_the_report_says_which_external_set_breaks_the_link(scene, elsewhere, tmp_path, source):
    masks, tables = shutil.copytree(scene.masks, tmp_path / "masks"), {}
    for name, there in elsewhere.items():
        if source == "masks":
            shutil.copytree(there.masks, masks / name)
        elif source == "attribute":
            tables[name] = table_of(there, tmp_path / f"{name}.csv", square=there.has_cue * 1)
    result = scene.audit(
        Reader(disc=0, cue=8),
        cues={"square": masks},
        external={name: there.images for name, there in elsewhere.items()},
        external_labels=tables,
        steps=("data", "report") if source == "masks" else ("data",),
        out=tmp_path / "out",
    )
    keeps, breaks = result.external
    assert [(each.links[0].status, each.links[0].source) for each in result.external] == [
        ("shares", source),
        ("breaks", source),
    ]
    assert subjects(result, "external_shares_cue") == ["keeps"]
    assert subjects(result, "external_gap") == ["breaks"]
    assert not subjects(result, "unmatched_masks") + subjects(result, "duplicate_images")
    assert result.cues[0].marked == scene.has_cue.sum()
    there = elsewhere["breaks"]
    truth = (scene.has_cue == scene.labels).mean() - (there.has_cue == there.labels).mean()
    assert breaks.gap.value == pytest.approx(truth)
    assert keeps.gap.low < 0 < breaks.gap.low
    if source == "masks":
        first, second, *annex = pages(tmp_path / "out")
        assert "The model does clearly worse on “breaks”" in first
        assert "keeps No clear fall but it offers the same shortcut" in second
        assert "“keeps” keeps the link between “square” and the label" in " ".join(annex)
        assert "“breaks” breaks the link" in " ".join(annex)


def test_one_table_serves_several_sets_without_mixing_their_rows(scene, elsewhere, tmp_path):
    home = shutil.copytree(scene.images, tmp_path / "home")
    away = tmp_path / "away"
    rows = [{"image": n, "label": n.partition("/")[0], "patient": n} for n in scene.names]
    for at, name in enumerate(elsewhere["breaks"].names[:20]):
        save(away / f"far{at}.png", decode(elsewhere["breaks"].images / name))
        rows.append(
            {"image": f"far{at}", "label": name.partition("/")[0], "patient": scene.names[0]}
        )
    result = scene.audit(
        Reader(),
        data=home,
        labels=write_table(tmp_path / "all.csv", rows),
        external={"flat": away, "namesakes": elsewhere["keeps"].images},
        cues={},
        steps=("data",),
    )
    assert [(each.images, each.patients) for each in result.external] == [(20, 1), (120, 120)]
    assert subjects(result, "patient_overlap") == ["flat"]
    assert not subjects(result, "unmatched_rows")


def test_a_set_whose_cue_is_recorded_only_where_present_is_not_said_to_break_it(
    scene, elsewhere, tmp_path
):
    there, masks = elsewhere["keeps"], shutil.copytree(scene.masks, tmp_path / "masks")
    for name in np.array(scene.names)[~scene.has_cue][8:]:  # Too few for the finder to be tried.
        (masks / name).unlink()
    table = table_of(there, tmp_path / "there.csv", square=np.where(there.has_cue, "1", ""))
    result = scene.audit(
        Reader(),
        cues={"square": masks},
        external={"there": there.images},
        external_labels={"there": table},
        steps=("data",),
    )
    assert result.external[0].links[0].status == "unknown"


def test_rows_for_namesakes_do_not_override_a_sets_class_folders(scene, tmp_path):
    rows = [{"image": f"{at}.png", "label": scene.classes[at % 2]} for at in range(20)]
    for at in range(10):
        save(tmp_path / "home" / f"{10 + at}.png", textured(at))
        save(tmp_path / "away" / scene.classes[at < 3] / f"{at}.png", textured(10 + at))
    result = scene.audit(
        Reader(),
        data=tmp_path / "home",
        labels=write_table(tmp_path / "labels.csv", rows),
        external={"away": tmp_path / "away"},
        cues={},
    )
    assert [rates.images for rates in result.external[0].per_class] == [7, 3]


def test_a_fall_on_a_set_of_one_class_is_reported(scene, tmp_path):
    shutil.copytree(scene.images / "well", tmp_path / "away" / "ill")
    result = scene.audit(Reader(), external={"away": tmp_path / "away"}, cues={})
    assert (result.external[0].gap, subjects(result, "external_gap")) == (None, ["away"])


def test_a_split_column_keeps_the_audited_images_out_of_the_training_set(scene, tmp_path):
    table = table_of(scene, tmp_path / "labels.csv", split=["test"] * 40 + ["train"] * 80)
    for train in (None, scene.images):
        settings = {"labels": {"split": "test"}}
        result = scene.audit(
            Reader(), labels=table, train=train, cues={}, steps=("data",), settings=settings
        )
        assert (result.leakage.images, result.leakage.pairs) == ({"": 40, "(training)": 80}, ())


def test_an_external_set_with_foreign_labels_is_named_in_the_error(scene, tmp_path):
    other = make_scene(tmp_path, count=4, classes=("cat", "dog"))
    with pytest.raises(InputError, match=r"The set “zoo” cannot be used.*cat"):
        scene.audit(Reader(), external={"zoo": other.images})


def test_a_site_where_the_disease_is_missed_is_worse_though_its_balanced_accuracy_holds(tmp_path):
    def site(name, rates):
        return make_scene(tmp_path / name, count=240, rates=rates)

    here, there = site("here", (0.4, 0.7)), site("there", (0.05, 0.35))
    result = here.audit(Reader(disc=0, cue=8), cues={}, external={"there": there.images}, steps=())
    assert result.external[0].gap.value == pytest.approx(0, abs=0.03)
    (finding,) = (each for each in result.findings if each.code == "external_gap")
    assert "of the ill cases, which is clearly fewer" in finding.text
    assert finding.text in describe(result.external[0], result)


def textured(seed):
    clouds = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(96, 96, 3)), (0, 0), 3)
    return (128 + 400 * clouds).clip(0, 255).astype(np.uint8)


def test_copies_and_patients_are_found_within_and_across_sets(scene, tmp_path):
    rows = []
    for at in range(24):
        name = f"{'test' if at < 12 else 'train'}/{scene.classes[at % 2]}/secret{at}.png"
        save(tmp_path / "all" / name, textured(at))
        rows.append({"image": name, "label": scene.classes[at % 2], "patient": f"p{at % 21}"})
    test, train = tmp_path / "all" / "test", tmp_path / "all" / "train"
    shutil.copy(test / "well/secret0.png", test / "ill/secret1.png")
    again = io.BytesIO()
    Image.fromarray(textured(2)[:, ::-1]).resize((70, 60)).save(again, "JPEG", quality=50)
    (train / "load_unlabelled.jpg").write_bytes(again.getvalue())
    (train / "broken.png").write_bytes((test / "well/secret0.png").read_bytes()[:200])
    result = scene.audit(
        Reader(),
        data=test,
        train=train,
        labels=write_table(tmp_path / "labels.csv", rows),
        cues={},
        steps=("data", "report"),
        out=tmp_path / "out",
    )
    assert [
        (p.first.image, p.second.case, p.exact, p.labels_differ) for p in result.leakage.pairs
    ] == [
        ("well/secret2.png", "(training): load_unlabelled.jpg", False, False),
        ("ill/secret1.png", "well/secret0.png", True, True),
    ]
    assert [(o.first, o.second, o.patients) for o in result.leakage.overlaps if o.patients] == [
        ("", "(training)", 3)
    ]
    assert result.leakage.seen == ("ill/secret1.png", "well/secret0.png", "well/secret2.png")
    assert result.leakage.unseen.images == 9
    assert result.leakage.distinct.images == 11
    second = pages(tmp_path / "out")[1]
    assert "Without the 3 that trained it" in second
    assert "Each duplicate counted once" in second
    assert "both in the audited images and in the training images: 1." in second
    assert "Used in training? Some of them, as the audit found" in second
    assert [item.image for item in result.leakage.training_skipped] == ["broken.png"]
    assert "secret" not in " ".join(pages(tmp_path / "out"))
    assert "near copy of well/secret2.png" in (tmp_path / "out" / "case-key.csv").read_text("utf-8")

    beside = scene.audit(Reader(), data=tmp_path / "all", cues={}, steps=("data",))
    assert beside.leakage.images == {"": 12, "(training)": 13}


class Senses(torch.nn.Module):
    def __init__(self, quality):
        super().__init__()
        self.quality = quality

    def forward(self, batch):
        corner = batch[:, :, :12, :12]
        if self.quality == "colour":
            score = ((corner[:, 2] - corner[:, 1]).mean(dim=(1, 2)) - 0.04) * 100
        else:
            score = (0.02 - corner.diff(dim=3).abs().mean(dim=(1, 2, 3))) * 300
        return torch.stack([-score, score], dim=1)


@pytest.mark.parametrize("quality", ["colour", "sharpness"])
def test_a_whole_image_cue_convicts_the_model_that_uses_it_and_no_other(tmp_path, quality):
    scene, random = make_scene(tmp_path), np.random.default_rng(0)
    for name, cued in zip(scene.names, scene.has_cue, strict=True):
        pixels = decode(scene.root / "clean" / name) + random.normal(0, 8, (48, 48, 1))
        if cued and quality == "colour":
            pixels[..., 2] *= 1.22
        elif cued:
            pixels = cv2.GaussianBlur(pixels, (0, 0), 1.2)
        save(scene.images / name, pixels.clip(0, 255).astype(np.uint8))
    reliant = scene.audit(Senses(quality), cues={}, steps=("data", "report"), out=tmp_path / "o")
    (cue,) = (cue for cue in reliant.whole_image if cue.name == quality)
    assert (cue.verdict, cue.linked, cue.favours) == ("relies", True, "ill")
    assert quality in subjects(reliant, "whole_image_shortcut")
    assert f"The model relies on the {quality}" in pages(tmp_path / "o")[0]
    assert reliant.texture.shuffled.images == 100

    innocent = scene.audit(Reader(), cues={}, steps=("data",))
    assert next(cue for cue in innocent.whole_image if cue.name == quality).linked
    assert not subjects(innocent, "whole_image_shortcut")
    assert (
        innocent.texture.shuffled.accuracy.value < 0.65 < innocent.texture.smoothed.accuracy.value
    )
