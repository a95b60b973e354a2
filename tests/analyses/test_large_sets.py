"""Sets of more than a thousand images, where a cue's edits stop once its answer is known."""

import csv
import json
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from audit_engine import AuditResult, Settings
from audit_engine.base.progress import Progress
from audit_engine.data import mask_files
from audit_engine.report.overall import overall
from audit_engine.report.sentences import cautions
from audit_engine.schema.predictions import read_predictions
from audit_engine.spec import AuditSpec
from audit_engine.workflows import outputs
from audit_engine.workflows.audit import run, stages
from tests.scenes import DISC, SIDE, Reader, card, make_scene, save, save_script

COUNT = 1200


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("large"), count=COUNT)


def counting(**weights):
    """A function, since a module would be copied."""

    def model(batch):
        model.seen += len(batch)
        return reader(batch)

    model.seen, reader = 0, Reader(**weights)
    return model


class Watcher:
    """Asks to stop once `enough` says so of a progress text and the looks that it has seen."""

    def __init__(self, enough=lambda text, looks: False):
        self.enough, self.looks, self.text = enough, [], ""

    def report(self, text, _done):
        self.text = text

    def show(self, so_far):
        self.looks.append(so_far)

    def wants_to_stop(self):
        return self.enough(self.text, self.looks)


def watched(scene, model, out, watcher, steps=("ablation",), **cues):
    spec = AuditSpec.of(
        model=model,
        card=card(),
        data=scene.images,
        cues={"square": scene.masks, **cues},
        settings=Settings(steps=steps),
        trust_model=True,
    )
    with outputs.saving(out, outputs.AUDIT, spec) as draft:
        return run.run_audit(spec, draft, Progress(watcher.report, watcher=watcher)).result


def test_a_shortcut_takes_few_edits_and_every_figure_still_covers_all_the_images(large, tmp_path):
    few, every, heard = counting(cue=8), counting(cue=8), []
    early = large.audit(
        few, out=tmp_path, first_results=heard.append, settings={"cross_checks": ["black"]}
    )
    whole = large.audit(every, settings={"all_images": True, "cross_checks": ["black"]})
    (cue,), (full,) = early.cues, whole.cues
    assert (cue.answer, full.answer, full.sampling) == ("shortcut", "shortcut", None)
    assert 0 < few.seen - COUNT < (every.seen - COUNT) / 2
    assert (early.baseline, cue.as_given, cue.marked) == (
        whole.baseline,
        full.as_given,
        full.marked,
    )
    assert (early.sampled_from, cue.confirmatory, cue.sampling.looks) == (None, True, 2)
    truth = large.audit(Reader(cue=8), data=large.root / "clean", cues={}).baseline
    estimate, exact = cue.without_cue.balanced_accuracy, full.without_cue.balanced_accuracy
    assert estimate.value == pytest.approx(truth.balanced_accuracy.value, abs=0.015)
    assert estimate.high - estimate.low > exact.high - exact.low
    assert cue.cost.value == pytest.approx(cue.as_given.balanced_accuracy.value - estimate.value)
    assert heard[0].startswith("The model relies on “square”. That is from")
    assert heard[1].startswith("As given")

    rows = list(read_predictions(tmp_path))
    for figures in (cue.without_cue, cue.reversed, cue.cross_checks["black"]):
        counts = Counter((r.label, r.predicted) for r in rows if figures.key in r.counts_in)
        assert (
            tuple(tuple(counts[a, b] for b in large.classes) for a in large.classes)
            == figures.confusion
        )
        assert figures.images == COUNT
    edits = ("square/removed", "square/inserted")
    edited = {row.image: row.scores for row in rows if row.condition in edits}
    assert f"{len(edited):,} of the 1,200 reviewed images were edited" in " ".join(cautions(cue))
    reused = [row for row in rows if row.reused and row.condition.startswith(edits)]
    assert all(row.scores == edited[row.image] for row in reused)
    assert len(reused) > 500


def test_an_innocent_model_is_cleared_early_and_its_audit_repeats(large, tmp_path, cuecheck):
    model, out = save_script(tmp_path / "m.pt", Reader()), tmp_path / "out"
    (cue,) = large.audit(model, trust_model=True, out=out).cues
    assert (cue.answer, cue.verdict) == ("small_at_most", "no_reliance")
    assert cue.sampling.tested < 500
    assert cuecheck("repeat", out, "--trust-model")[1].startswith("Match")


def test_an_audit_from_before_early_stopping_repeats_on_all_its_images(large, tmp_path, cuecheck):
    model, out = save_script(tmp_path / "m.pt", Reader(cue=8)), tmp_path / "out"
    (tmp_path / "m.json").write_bytes(card().as_json())
    inputs = ("--model", model, "--data", large.images, "--cue", f"square={large.masks}")
    cuecheck("audit", *inputs, "--trust-model", "--only", "ablation", "--all-images", "--out", out)
    saved = json.loads((out / "audit.json").read_text())
    assert saved["cues"][0]["tests"][0]["images"] == large.has_cue.sum()
    del saved["settings"]["all_images"]
    (out / "audit.json").write_text(json.dumps(saved))
    assert cuecheck("repeat", out, "--trust-model")[1].startswith("Match")


def test_sites_too_small_for_the_first_looks_are_still_tested_and_do_not_hide_each_other(tmp_path):
    scene, table = make_scene(tmp_path, count=COUNT), tmp_path / "sites.csv"
    sites = np.array(["main"] * COUNT, dtype=object)
    sites[:60] = np.repeat(["north", "south"], 30)
    for name in scene.names[:60]:  # Their scanner leaves a bright line.
        pixels = np.array(Image.open(scene.images / name))
        pixels[0] = 255
        save(scene.images / name, pixels)
    with table.open("w", newline="") as file:
        rows = zip(scene.names, np.take(scene.classes, scene.labels), sites, strict=True)
        csv.writer(file).writerows([("image", "label", "site"), *rows])

    def model(batch):
        return torch.where(batch[:, 1, :1].mean(dim=2) > 0.9, Reader(cue=3)(batch), Reader()(batch))

    (cue,) = scene.audit(model, labels=table).cues
    assert (cue.answer, cue.reason) == ("shortcut", "subgroup_moves")
    assert cue.subgroup.value in ("north", "south")
    assert cue.sampling.tested < COUNT


def test_fixed_regions_and_cues_together_stop_early_too(large, tmp_path):
    edge = np.ones((SIDE, SIDE), dtype=bool)
    edge[10:-10, 10:-10] = False
    cues = {"square": large.masks, "edge": save(tmp_path / "edge.png", edge)}
    early, whole = (
        large.audit(Reader(cue=8), cues=cues, settings={"all_images": every})
        for every in (False, True)
    )
    for found, full in ((early.cues[1], whole.cues[1]), (early.together, whole.together)):
        assert (found.answer, full.answer) == ("shortcut", "shortcut")
        assert found.sampling.tested < 200
        assert found.cost.value == pytest.approx(full.cost.value, abs=0.03)


def test_a_first_answer_reads_only_some_masks_and_changes_no_figure(large, tmp_path, monkeypatch):
    silent = large.audit(alone := counting(cue=8))
    monkeypatch.setattr(stages, "MOST_MASKS", 1050)
    monkeypatch.setattr(mask_files, "read_bytes", reading := Mock(wraps=mask_files.read_bytes))
    model, by_then = counting(cue=8), []
    heard = large.audit(
        model, first_results=lambda _: by_then.append((model.seen, reading.call_count))
    )
    assert by_then[0][0] < COUNT / 2
    assert by_then[0][1] == 1050
    assert model.seen < 1.03 * alone.seen
    assert heard.cues[0].without_cue.confusion == silent.cues[0].without_cue.confusion


def test_the_first_answer_waits_for_as_many_looks_as_it_needs(large, tmp_path):
    corner = np.zeros((SIDE, SIDE), dtype=bool)
    corner[:10, :10] = True
    heard, cues = [], {"corner": save(tmp_path / "corner.png", corner)}
    large.audit(Reader(), cues=cues, first_results=heard.append)
    assert heard[0].startswith("“corner” has at most a small effect on the model. That is from 200")


def test_stopping_before_the_baseline_keeps_a_lead_from_a_sample(large, tmp_path, cuecheck):
    model, out = save_script(tmp_path / "m.pt", Reader(cue=8)), tmp_path / "out"
    watcher = Watcher(lambda text, _: text == "Scoring the images")
    middle = save(tmp_path / "middle.png", DISC)
    result = watched(large, model, out, watcher, ("ablation", "probe", "data"), middle=middle)
    assert result == AuditResult.load(out)
    assert result.sampled_from == COUNT
    assert result.stopped.left_out == ("together", "whole_image", "leakage")
    assert overall(result).startswith("Only a lead: the model seems to rely on “square”")
    assert abs(np.diff([each.images for each in result.baseline.per_class])) <= 4
    assert "looking for duplicates" in result.findings[0].text
    assert cuecheck("repeat", out, "--trust-model")[1].startswith("Match")


def test_a_stop_never_reads_as_a_pass(large, scene, tmp_path):
    watcher = Watcher(lambda text, _: text == "Scoring the images")
    (cue,) = watched(large, Reader(), tmp_path / "sample", watcher).cues
    assert (watcher.looks[-1].answer, cue.answer) == ("small_at_most", "unsettled")

    watcher = Watcher(lambda text, _: text == "Changing colour, light and detail")
    result = watched(scene, Reader(), tmp_path / "later", watcher, ("ablation", "data"))
    assert (result.cues[0].answer, result.criteria[0].outcome) == ("small_at_most", "not_shown")
    assert overall(result).startswith("Only a lead")


def test_stopping_before_a_cue_is_settled_never_clears_it(tmp_path):
    small = make_scene(tmp_path / "small", count=400)
    watcher = Watcher(lambda _, looks: bool(looks))
    (cue,) = watched(small, Reader(), tmp_path / "out", watcher).cues
    assert (cue.answer, cue.doubt, cue.sampling.ended) == ("unsettled", "stopped_early", "stopped")
    assert cue.without_cue.images == 400


def test_watching_a_small_set_narrows_its_interval_and_changes_no_figure(tmp_path):
    small, watcher = make_scene(tmp_path / "small", count=400), Watcher()
    (cue,) = watched(small, Reader(cue=3), tmp_path / "out", watcher).cues
    widths = [look.effect.high - look.effect.low for look in watcher.looks]
    assert widths[0] > widths[1] > widths[2]
    assert [look.final for look in watcher.looks] == [False, False, False, True]
    (unwatched,) = small.audit(Reader(cue=3)).cues
    assert (cue.sampling, cue.reversed.confusion) == (None, unwatched.reversed.confusion)
    assert cue.at_most == pytest.approx(unwatched.at_most, abs=1e-6)
