"""The part of an audit that needs no mask, done while the user is still painting."""

from dataclasses import dataclass, replace

from audit_engine.base.progress import Progress
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.backend_choice import choose_backend
from audit_engine.inference.cache import Cache
from audit_engine.inference.scorer import Scorer
from audit_engine.models.predictor import Predictor
from audit_engine.spec import AuditSpec
from audit_engine.stats.limits import SMALL_SET
from audit_engine.workflows.audit.analyses import features_to_prefetch, passes_in
from audit_engine.workflows.audit.image_sets import read_image_sets
from audit_engine.workflows.audit.model import open_model_and_images

_IMAGES_AT_ONCE = 200
_EDITS_PER_IMAGE = 2


@dataclass
class Preparation:
    """A model that is ready to run, and how many untouched images have their scores in the cache.

    It is often interrupted, and goes on from where it was.
    """

    predictor: Predictor | None = None
    _spec: AuditSpec | None = None
    _images: ImageSet | None = None
    _scored: int = 0

    def forget(self) -> None:
        self.predictor, self._spec, self._images, self._scored = None, None, None, 0

    def go_on(self, spec: AuditSpec, progress: Progress) -> bool:
        """Load the model, choose its backend, and score some more images, in their turn.

        Returns whether there is nothing more to do.
        """
        spec = replace(spec, cues=(), anatomy=None, external=(), training=None)
        with Cache(persistent=spec.settings.cache) as cache:
            if spec != self._spec or self.predictor is None or self._images is None:
                self.forget()
                predictor, as_read = open_model_and_images(spec, cache, progress)
                if predictor.content is None:  # Its scores cannot be kept for the audit.
                    return True
                unchecked = spec.with_settings(steps=())
                (images,) = read_image_sets(unchecked, as_read, predictor.task, progress)
                self.predictor, self._spec, self._images = predictor, spec, images
            predictor, images = self.predictor, self._images
            passes = passes_in([images], spec.settings) + _EDITS_PER_IMAGE * len(images)
            choose_backend(predictor, [images], passes, cache, progress)
            predictor.backend()
            goal = min(len(images), self._scored + SMALL_SET)
            while self._scored < goal:
                part = images.take(images.in_turn[self._scored :][:_IMAGES_AT_ONCE])
                prefetch = features_to_prefetch(part, spec.settings)
                Scorer(predictor, part.with_checksums(progress), cache, progress, prefetch)
                self._scored += len(part)
        return self._scored == len(images)
