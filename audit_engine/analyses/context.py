"""What every analysis works from: a scored set of images, and the ways to ask for more."""

import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from audit_engine.analyses.looks import Schedule
from audit_engine.base.arrays import Floats, Ints
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import disease_number
from audit_engine.inference.cache import Cache
from audit_engine.inference.features import FeatureExtractor, Jobs, extract_features
from audit_engine.inference.scorer import Prefetch, Scorer
from audit_engine.models.predictor import Predictor
from audit_engine.schema import EditKind, Estimate, Performance
from audit_engine.schema.predictions import Prediction
from audit_engine.schema.settings import Settings
from audit_engine.stats import metrics
from audit_engine.stats.balance import in_turns
from audit_engine.stats.intervals import balanced_difference
from audit_engine.stats.paired_scores import PairedScores
from audit_engine.stats.scores import ScoreReader
from audit_engine.stats.splits import Outcomes


class AuditContext:
    """One labelled set of images, scored by one model. Creating it scores every image untouched.

    An analysis asks `scorer` for edits and gets row numbers, which `performance` and
    `paired_scores` turn into figures. Row `i` is image `i` untouched.
    """

    def __init__(
        self,
        predictor: Predictor,
        images: ImageSet,
        settings: Settings,
        progress: Progress = SILENT,
        *,
        cache: Cache | None = None,
        prefetch: Prefetch | None = None,
    ) -> None:
        self.predictor, self.settings = predictor, settings
        self.cache = cache or Cache(persistent=False)
        hashing, scoring = progress.split(("", 1), ("", 50))
        images = images.with_checksums(hashing)
        self.scorer = Scorer(predictor, images, self.cache, scoring, prefetch)
        self.images = images = self.scorer.image_set
        """Less any that could not be decoded. Its `cues` and `anatomy` hold the masks."""
        self.classes, self.labels, self.patients = images.classes, images.labels, images.patients
        self.everyone = np.arange(len(images))
        """The position of every image, and so the rows of the untouched ones."""
        self.untouched = self.scorer.log_scores(self.everyone)
        """Log-probabilities: images x classes."""
        reader = ScoreReader(disease_number(self.classes, settings.disease), settings.threshold)
        self.reader = reader.standardised_on(self.untouched, self.labels)
        """Turns log-probabilities into answers, and into scores on the standard scale."""
        self.answers = self.reader.decisions(self.untouched)
        """The class that the model gives each untouched image."""
        self.outcomes = Outcomes(
            self.answers == self.labels, self.labels, self.patients, self.classes
        )
        self.pictures: dict[str, bytes] = {}
        """Encoded pictures by their path in the audit's folder."""
        self.external: dict[str, AuditContext] = {}
        """For the audited images, each external set's own context."""
        self.training: ImageSet | None = None
        """For the audited images, the training images if they were read. They are not scored."""
        self.schedules: Mapping[str, Schedule] = {}
        """By a cue's name, the looks that its tests take. One that has none gets a single look."""

    def random(self, purpose: str) -> np.random.Generator:
        """Return a stream for one purpose, so that adding a step never changes another's draws."""
        return np.random.default_rng([self.settings.seed, zlib.crc32(purpose.encode())])

    def labels_of(self, images: Ints) -> list[int]:
        """Return their classes in the order met, so that no draw depends on the model's order."""
        return list(dict.fromkeys(self.labels[images].tolist()))

    def extract(self, jobs: Jobs, progress: Progress = SILENT) -> list[bytes]:
        """Return the result of each (image, extractor) pair, through the cache."""
        return extract_features(self.images, jobs, self.cache, progress)

    def feature_rows(
        self, images: Ints, extractor: FeatureExtractor, progress: Progress = SILENT
    ) -> Floats:
        """Return images x features, from an extractor whose bytes are float64."""
        found = self.extract([(at, extractor) for at in images], progress)
        return np.array([np.frombuffer(each) for each in found])

    def edited(self, images: Ints, rows: Ints) -> Ints:
        """Return a row for every image: `rows` for these, and the untouched one for the rest."""
        every = self.everyone.copy()
        every[images] = rows
        return every

    def answers_of(self, rows: Ints) -> Ints:
        """Return the class that the model gives each of these rows."""
        return self.reader.decisions(self.scorer.log_scores(rows))

    def count_in(self, key: str, rows: Ints) -> None:
        """Note in predictions.csv that these rows are part of the figure called `key`."""
        for at in rows:
            self.scorer.rows[at].counts_in += (key,)

    def performance(self, key: str, rows: Ints) -> Performance:
        """Return the accuracy, AUC and so on of these rows, as the figure called `key`."""
        self.count_in(key, rows)
        return metrics.performance(
            key,
            self.scorer.log_scores(rows),
            self.labels[self.scorer.images(rows)],
            self._patients_of(rows),
            classes=self.classes,
            reader=self.reader,
            prevalence=self.settings.prevalence,
        )

    def cost(self, images: Ints, rows: Ints) -> Estimate | None:
        """Return the balanced accuracy of these images untouched, less that of their `rows`."""
        labels = self.labels[images]
        before, after = self.answers[images] == labels, self.answers_of(rows) == labels
        return balanced_difference(before, after, labels, self._patients_of(rows))

    def _patients_of(self, rows: Ints) -> Ints:
        """Return the rows' patients as the intervals take them, allowing for reused rows."""
        images, others = self.scorer.images(rows), [self.scorer.rows[at].stands_for for at in rows]
        if not any(others):
            return self.patients[images]
        own = (other or (image, -1) for image, other in zip(images, others, strict=True))
        stood_for, strata = np.array(list(own)).T
        return np.column_stack([self.patients[stood_for], self.patients[images], strata + 1])

    def paired_scores(
        self,
        kind: EditKind,
        *,
        with_cue: Ints,
        without_cue: Ints,
        sham_with: Ints,
        sham_without: Ints,
        cue_images: Ints,
        controls: Sequence[Ints],
        weak_sham: bool = False,
    ) -> PairedScores:
        """Pair the rows of an edit with those of its sham, for `VerdictRule.decide`.

        `cue_images` are the images that the cue was marked on. `controls` has the positions of any
        donors, and last those of the sham's control images.
        """
        edited = self.scorer.images(with_cue)
        rows = (with_cue, without_cue, sham_with, sham_without)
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
        """Return up to `size` images, taking from each class in turn."""
        return in_turns(self.labels, self.random(purpose).permutation(images))[:size]

    def predictions(self) -> Iterator[Prediction]:
        """Yield every row, for predictions.csv."""
        rows = self.scorer.rows
        answers = self.answers_of(np.arange(len(rows)))
        for row, answer in zip(rows, answers, strict=True):
            yield Prediction(
                self.images.cases[row.image].name,
                row.condition,
                self.classes[self.labels[row.image]],
                self.classes[answer],
                tuple(np.exp(row.log_scores).tolist()),
                row.counts_in,
            )
