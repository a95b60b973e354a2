"""What every analysis works from: the scored dataset, and the ways to ask for more."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import class_numbers, disease_number
from audit_engine.inference.cache import Cache
from audit_engine.inference.library import Library, Reading
from audit_engine.inference.scorer import Riders, Scorer
from audit_engine.models.scoring import Scoring
from audit_engine.schema import EditKind, Performance
from audit_engine.schema.predictions import Prediction
from audit_engine.schema.settings import Settings
from audit_engine.stats import metrics
from audit_engine.stats.balance import in_turns
from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.scores import ScoreReader
from audit_engine.stats.splits import Outcomes


class AuditContext:
    """Creating one scores every image untouched, so row `i` of the scorer is image `i`.

    The dataset must have been labelled by the model's task.
    """

    def __init__(
        self,
        model: Scoring,
        dataset: ImageSet,
        settings: Settings,
        progress: Progress = SILENT,
        *,
        store: Cache | None = None,
        riders: Riders | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.classes = model.task.classes
        noting, scoring = progress.split(("", 1), ("", 50))
        self.library = Library(dataset, store or Cache(lasting=False), noting)
        self.scorer = Scorer(model, self.library, scoring, riders)
        self.dataset = self.library.dataset
        self.labels = class_numbers(self.dataset, self.classes)
        self.patients = self.dataset.patient_numbers()
        self.everyone = np.arange(len(self.dataset))
        self.untouched = self.scorer.log_scores(self.everyone)
        reader = ScoreReader(disease_number(self.classes, settings.disease), settings.threshold)
        self.reader = reader.standardised_on(self.untouched, self.labels)
        self.answers = self.reader.decisions(self.untouched)
        self.outcomes = Outcomes(
            self.answers == self.labels, self.labels, self.patients, self.classes
        )
        self.pictures: dict[str, bytes] = {}
        """Encoded pictures by their path in the audit's folder."""

    def random(self, purpose: str) -> np.random.Generator:
        """A stream for one purpose, so that adding a step never changes another's draws."""
        return np.random.default_rng([self.settings.seed, zlib.crc32(purpose.encode())])

    def labels_of(self, images: Ints) -> list[int]:
        """Their classes in the order met, so that no draw depends on the model's order of them."""
        return list(dict.fromkeys(self.labels[images].tolist()))

    def read_each(self, images: Ints, reading: Reading, progress: Progress = SILENT) -> Floats:
        """A row of numbers for each image."""
        found = self.library.read([(at, reading) for at in images], progress)
        return np.array([np.frombuffer(each) for each in found])

    def edited(self, images: Ints, rows: Ints) -> Ints:
        """A row for every image: `rows` for these, and the untouched one for the rest."""
        every = self.everyone.copy()
        every[images] = rows
        return every

    def count_in(self, key: str, rows: Ints) -> None:
        for at in rows:
            self.scorer.rows[at].counts_in += (key,)

    def performance(self, key: str, rows: Ints) -> Performance:
        self.count_in(key, rows)
        images = self.scorer.images(rows)
        return metrics.performance(
            key,
            self.scorer.log_scores(rows),
            self.labels[images],
            self.patients[images],
            classes=self.classes,
            reader=self.reader,
            prevalence=self.settings.prevalence,
        )

    def trials(
        self,
        kind: EditKind,
        rows: Sequence[Ints],
        *,
        cue_images: Ints,
        controls: Sequence[Ints],
        weak_sham: bool = False,
    ) -> PairedScores:
        """`rows` are: with the cue, without it, and the sham's version of each."""
        edited = self.scorer.images(rows[0])
        return PairedScores(
            kind,
            np.stack([self.scorer.log_scores(part) for part in rows], axis=1),
            self.labels[edited],
            cue_images,
            np.column_stack([self.patients[images] for images in (edited, *controls)]),
            edited,
            weak_sham,
        )

    def stratified_sample(self, images: Ints, size: int, purpose: str) -> Ints:
        """Up to `size` images, taking from each class in turn."""
        return in_turns(self.labels, self.random(purpose).permutation(images))[:size]

    def predictions(self) -> Iterator[Prediction]:
        rows = self.scorer.rows
        answers = self.reader.decisions(self.scorer.log_scores(np.arange(len(rows))))
        for row, answer in zip(rows, answers, strict=True):
            yield Prediction(
                self.dataset.cases[row.image].name,
                row.condition,
                self.classes[self.labels[row.image]],
                self.classes[answer],
                tuple(np.exp(row.log_scores).tolist()),
                row.counts_in,
            )
