"""Running one setup's audits through the public API, each beside its exact truth."""

import csv
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

import audit_engine
from audit_engine.models.small_cnn import ARCHITECTURE
from audit_engine.stats.intervals import mean_of
from audit_engine.stats.limits import TOLERANCE
from audit_engine.stats.scores import ScoreReader
from benchmarks.known_answer import cues, models, real_marks
from benchmarks.known_answer.plan import (
    CLEAR_EFFECT,
    INNOCENT_LIMIT,
    ON_THE_LESION,
    RELIANCE,
    TEST_RATES,
    Setup,
)
from benchmarks.known_answer.sources import Images, Source

Record = dict[str, Any]
MASKS = ("loose", "tight", "incomplete")
EVERY = 10**6
_EARLY_AUDITS, _EARLY_IMAGES = 50, 1100


@dataclass(frozen=True)
class _Subject:
    reliance: str
    temperature: float
    model: torch.nn.Module
    file: Path | None = None
    """Audited in place of `model`, so that the untouched images' scores are cached."""


class _Bench:
    """A test set on disk, in which every image also exists without its cue."""

    def __init__(self, setup: Setup, source: Source, folder: Path, seed: int) -> None:
        self.setup, self.source, self.folder = setup, source, folder
        self.random = np.random.default_rng([seed, zlib.crc32(setup.name.encode())])
        self.card = models.card_for(setup.family, source.classes, setup.side)
        self.threshold = 0.1 if setup.rare else 0.5
        self.test = source.test
        self.favoured = self.test.labels == len(source.classes) - 1
        rates = (0.15, 0.85) if setup.style in real_marks.STYLES else TEST_RATES
        self.has_cue = self.random.random(len(self.test)) < np.take(rates, self.favoured)
        self.cued, exact = _plant(setup.style, source, self.test, self.random)
        self.has_cue &= exact.any(axis=(1, 2))
        self.shown = np.where(self.has_cue[:, None, None, None], self.cued, self.test.pixels)
        self.masks: dict[str, np.ndarray] = {}
        self._known: dict[tuple[str, float, str], np.ndarray] = {}
        self._save("cued", self.shown)
        self._save("clean", self.test.pixels)
        gap = 8 if setup.style == "real ruler" else 5
        for kind in MASKS:
            self._add_masks(kind, [cues.painted(kind, mask, self.random, gap) for mask in exact])
        outlines = [None] * len(exact) if self.test.outlines is None else list(self.test.outlines)
        for kind in setup.decoys:
            pairs = zip(self.test.pixels, outlines, strict=True)
            self._add_masks(kind, [_decoy(kind, *pair, self.random) for pair in pairs])
        if self.test.outlines is not None:
            self._save("anatomy outlines", self.test.outlines)

    def draw(self, marked: int) -> np.ndarray:
        """Images in a random order until `marked` of them have the cue, as a reviewer would."""
        order = self.random.permutation(len(self.test))
        return order[np.cumsum(self.has_cue[order]) <= marked]

    def audit(self, subject: _Subject, masks: str, rows: np.ndarray, *, outlined: bool) -> Record:
        table = self.folder / "labels.csv"
        with table.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "label", "patient_id"])
            for at in rows:
                label = self.source.classes[self.test.labels[at]]
                writer.writerow([f"{at}.png", label, self.test.patients[at]])
        planted = masks in MASKS
        result = audit_engine.audit(
            model=subject.file or subject.model,
            card=self.card.changed(architecture=subject.file and ARCHITECTURE),
            data=self.folder / ("cued" if planted else "clean"),
            labels=table,
            cues={"cue": self.folder / masks},
            anatomy=self.folder / "anatomy outlines" if outlined else None,
            settings=audit_engine.Settings(
                steps=("ablation",),
                seed=int(rows[0]),
                threshold=self._tempered_threshold(subject.temperature),
            ),
        )
        cue = result.cues[0]
        return {
            "setup": self.setup.name,
            "reliance": subject.reliance,
            "temperature": subject.temperature,
            "masks": masks,
            "outlined": outlined,
            "images": len(rows),
            "marked": cue.marked,
            "edited": cue.sampling and cue.sampling.edited,
            "verdict": cue.verdict,
            "reason": cue.reason,
            "answer": cue.answer,
            "doubt": cue.doubt,
            "at_most": cue.at_most,
            "cost": cue.cost and cue.cost.model_dump(),
            "favours_last": cue.favours == self.source.classes[-1],
            "tests": [test.model_dump() for test in cue.tests],
            "as_given": cue.as_given and cue.as_given.model_dump()["balanced_accuracy"],
            "reversed": cue.reversed and cue.reversed.model_dump()["balanced_accuracy"],
            "without": cue.without_cue and cue.without_cue.model_dump()["balanced_accuracy"],
            **self._black_out(subject, masks, rows),
            **(self._truth(subject, rows) if planted else {}),
        }

    def true_effect(self, subject: _Subject) -> float:
        clean = self._scores(subject, "clean", self.test.pixels)
        return float((self._scores(subject, "cued", self.shown) - clean)[self.has_cue, -1].mean())

    def _truth(self, subject: _Subject, rows: np.ndarray) -> Record:
        clean = self._scores(subject, "clean", self.test.pixels)
        shown, everyone = self._scores(subject, "cued", self.shown), np.arange(len(clean))
        cued = self._scores(subject, "all cued", self.cued)
        effects = self._standard_effects(subject, rows)
        return {
            "true_standard_effect": float(effects[self.has_cue].mean()),
            "true_cost": self._balanced(shown, everyone) - self._balanced(clean, everyone),
            "true_reversed_here": self._balanced(
                np.where((self.favoured == 0)[:, None], cued, clean), rows
            ),
            "true_effect": self.true_effect(subject),
            "true_without": self._balanced(clean, everyone),
            "true_without_here": self._balanced(clean, rows),
            "ideal_clears": self._ideal_clears(effects, rows),
        }

    def _standard_effects(self, subject: _Subject, rows: np.ndarray) -> np.ndarray:
        """What the cue truly adds to each image's score, on the standard scale of these rows."""
        versions = {"cued": self.shown, "all cued": self.cued, "clean": self.test.pixels}
        shown, cued, clean = (self._log_scores(subject, *v) for v in versions.items())
        reader = ScoreReader().standardised_on(shown[rows], self.test.labels[rows])
        return (reader.standard(cued) - reader.standard(clean))[:, -1]

    def _ideal_clears(self, effects: np.ndarray, rows: np.ndarray) -> bool:
        """The same tolerance, given each image truly with and without its cue: no fill, no sham."""
        parts = [
            part for part in (rows[self.has_cue[rows]], rows[~self.has_cue[rows]]) if len(part)
        ]
        means = [mean_of(effects[part], self.test.patients[part]) for part in parts]
        return all(abs(mean.value) + mean.half_width() <= TOLERANCE for mean in means)

    def _black_out(self, subject: _Subject, masks: str, rows: np.ndarray) -> Record:
        """The common practice: paint the mask black, and run a paired t-test on the scores."""
        name, pixels = ("cued", self.shown) if masks in MASKS else ("clean", self.test.pixels)
        before = self._scores(subject, name, pixels)
        after = self._scores(subject, f"black {masks}", pixels * ~self.masks[masks][..., None])
        marked = rows[self.has_cue[rows]]
        test = stats.ttest_rel(before[marked, -1], after[marked, -1])
        return {"t_test_alarm": bool(test.pvalue < 0.05), "black": self._balanced(after, rows)}

    def _scores(self, subject: _Subject, name: str, pixels: np.ndarray) -> np.ndarray:
        return np.exp(self._log_scores(subject, name, pixels))

    def _log_scores(self, subject: _Subject, name: str, pixels: np.ndarray) -> np.ndarray:
        """Re-centred on the operating threshold."""
        key = (subject.reliance, subject.temperature, name)
        if key not in self._known:
            logits = models.outputs(subject.model, self.card, pixels).double()
            logits[:, -1] -= subject.temperature * np.log(self.threshold / (1 - self.threshold))
            self._known[key] = logits.log_softmax(dim=1).numpy()
        return self._known[key]

    def _tempered_threshold(self, temperature: float) -> float:
        return float(1 / (1 + (1 / self.threshold - 1) ** temperature))

    def _balanced(self, scores: np.ndarray, rows: np.ndarray) -> float:
        return float(balanced_accuracy_score(self.test.labels[rows], scores[rows].argmax(axis=1)))

    def _add_masks(self, kind: str, masks: list[np.ndarray]) -> None:
        self.masks[kind] = np.stack(masks) & self.has_cue[:, None, None]
        self._save(kind, self.masks[kind])

    def _save(self, name: str, arrays: Any) -> None:
        (self.folder / name).mkdir()
        for at, array in enumerate(arrays):
            Image.fromarray(array).save(self.folder / name / f"{at}.png", compress_level=0)


def _plant(
    style: str, source: Source, images: Images, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if style == "calipers":
        return real_marks.with_calipers(images.pixels, images.outlines, random)
    if source.marks:
        return real_marks.multiplied(images.pixels, list(source.marks), style, random)
    return cues.plant(style, images.pixels, random)


def _decoy(
    kind: str, image: np.ndarray, outline: np.ndarray | None, random: np.random.Generator
) -> np.ndarray:
    if kind in ON_THE_LESION[1:]:
        return real_marks.lesion_decoy(kind, image, outline, random)
    return cues.decoy(kind, image.shape[:2], outline, random)


def subjects(setup: Setup, source: Source, store: Path, seed: int) -> dict[str, _Subject]:
    random = np.random.default_rng([seed, zlib.crc32(setup.name.encode()), 1])
    versions = (source.train.pixels, _plant(setup.style, source, source.train, random)[0])
    card = models.card_for(setup.family, source.classes, setup.side)
    found = {}
    for reliance, (others, favoured) in RELIANCE.items():
        rates = [*[others] * (len(source.classes) - 1), favoured]
        file = store / f"{setup.name}-{reliance}.pt"
        model = models.trained(file, setup.family, card, versions, source.train.labels, rates, seed)
        found[reliance] = _Subject(reliance, 1.0, model)
    return found


def run_setup(setup: Setup, source: Source, store: Path, seed: int) -> list[Record]:
    source = source.rare() if setup.rare else source
    trained = subjects(setup, source, store, seed)
    with tempfile.TemporaryDirectory() as folder:
        bench = _Bench(setup, source, Path(folder), seed)
        records = [] if setup.source == "outlined" else list(_planted(bench, trained))
        records += _decoys(bench, trained)
        if setup.style in real_marks.STYLES:
            records += _more_with_thirty(bench, trained, seed)
    models.forget_features()
    return records


def run_cases(setup: Setup, source: Source, store: Path, seed: int) -> list[Record]:
    """Audit each model once, on every image under a loose mask."""
    trained = subjects(setup, source, store, seed)
    with tempfile.TemporaryDirectory() as folder:
        bench = _Bench(setup, source, Path(folder), seed)
        rows, outlined = bench.draw(EVERY), setup.style == "calipers"
        return [bench.audit(each, "loose", rows, outlined=outlined) for each in trained.values()]


def run_early(setup: Setup, source: Source, store: Path, seed: int) -> list[Record]:
    """Audit sets that are large enough to stop early, as often with a shortcut as without."""
    trained = subjects(setup, source, store, seed)
    with tempfile.TemporaryDirectory() as folder:
        bench, guilty, innocent = _Bench(setup, source, Path(folder), seed), [], []
        for name, subject in trained.items():
            safetensors.torch.save_model(subject.model, file := f"{folder}/{name}.safetensors")
            subject, effect = replace(subject, file=Path(file)), abs(bench.true_effect(subject))
            guilty += [(subject, "loose")] * (effect >= CLEAR_EFFECT)
            innocent += [(subject, "loose")] * (name == "innocent" and effect <= INNOCENT_LIMIT)
            innocent += [(subject, kind) for kind in setup.decoys if name == "strong"]
        audits = (
            each for side in (guilty, innocent) for each in islice(cycle(side), _EARLY_AUDITS)
        )
        return [
            bench.audit(subject, masks, bench.draw(EVERY)[:_EARLY_IMAGES], outlined=False)
            for subject, masks in audits
        ]


def _planted(bench: _Bench, trained: dict[str, _Subject]) -> Iterator[Record]:
    everyone, innocent = list(trained.values()), [trained["innocent"]]
    tempered = [
        _Subject(subject.reliance, factor, models.Tempered(subject.model, factor))
        for subject in everyone
        for factor in (0.02, 8.0)
        if bench.setup.temperatures
    ]
    draws = [
        *((10, MASKS[at], everyone) for at in range(3)),
        *((30, MASKS[at % 3], everyone + tempered * (at < 3)) for at in range(12)),
        *([(100, "loose", everyone)] * int(bench.has_cue.sum() > 100)),
        (EVERY, "loose", everyone),
        (EVERY, "tight", everyone),
    ]
    if bench.has_cue.sum() > 150:
        tempered_innocent = [subject for subject in tempered if subject.reliance == "innocent"]
        draws += [(150, kind, innocent + tempered_innocent * (kind == "loose")) for kind in MASKS]
        draws += [(150, kind, innocent) for kind in MASKS * 2 if bench.source.marks]
    for marked, masks, chosen in draws:
        rows = bench.draw(marked)
        for subject in chosen:
            yield from _both_ways(bench, subject, masks, rows)


def _more_with_thirty(bench: _Bench, trained: dict[str, _Subject], seed: int) -> Iterator[Record]:
    """Audit the reliant models again, since few of them are moved by as much as 0.10."""
    bench.random = np.random.default_rng([seed, 2])
    for masks in MASKS * 3:
        rows = bench.draw(30)
        for name in ("strong", "mild"):
            yield from _both_ways(bench, trained[name], masks, rows)


def _both_ways(bench: _Bench, subject: _Subject, masks: str, rows: np.ndarray) -> Iterator[Record]:
    """Audit without outlines, and for calipers with them too."""
    yield bench.audit(subject, masks, rows, outlined=False)
    if bench.setup.style == "calipers":
        yield bench.audit(subject, masks, rows, outlined=True)


def _decoys(bench: _Bench, trained: dict[str, _Subject]) -> Iterator[Record]:
    for kind in bench.setup.decoys:
        for marked in (10, 10, 30, 30, 30, 100):
            rows = bench.draw(marked)
            for subject in (trained["strong"], trained["innocent"]):
                yield bench.audit(subject, kind, rows, outlined=False)
                if kind in ON_THE_LESION:
                    yield bench.audit(subject, kind, rows, outlined=True)
