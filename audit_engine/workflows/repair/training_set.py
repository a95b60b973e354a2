"""The training images, with their labels, sites and cues."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from audit_engine.base.arrays import Flags, Ints
from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.attributes import Attribute, is_origin, read_attribute
from audit_engine.data.cue import Cue
from audit_engine.data.image_set import ImageSet
from audit_engine.data.task import class_numbers
from audit_engine.inference.library import Library
from audit_engine.schema import Finding, TrainingCue
from audit_engine.stats.balance import in_turns, joint_codes


@dataclass(frozen=True)
class TrainingSet:
    library: Library
    classes: tuple[str, ...]
    cues: Sequence[Cue] = ()
    """Each is reviewed on every image, or else was left out."""
    site_column: str | None = None
    marking: tuple[TrainingCue, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def dataset(self) -> ImageSet:
        return self.library.dataset

    @cached_property
    def labels(self) -> Ints:
        return class_numbers(self.dataset, self.classes)

    @cached_property
    def patients(self) -> Ints:
        return self.dataset.patient_numbers()

    @cached_property
    def sites(self) -> list[Attribute]:
        """The chosen column, or else all that name a site or device, fewest values first."""
        dataset = self.dataset
        columns = {dataset.headings.get(name, name): name for name in dataset.attribute_names()}
        chosen = [name for name in columns if is_origin(name)]
        if self.site_column:
            chosen = [name for name in columns if plain(name) == plain(self.site_column)]
        found = [
            read_attribute(name, [c.attributes.get(columns[name], "") for c in dataset.cases])
            for name in chosen
        ]
        usable = [each for each in found if isinstance(each, Attribute)]
        if self.site_column and not usable:
            raise InputError(
                f'The training images have no column "{self.site_column}" with several sites.',
                f"Choose one of {quoted(columns)}." if columns else "Give them a label table.",
            )
        return sorted(usable, key=lambda site: len(site.values))

    def only(self, kept: Flags, reason: str) -> "TrainingSet":
        """The rest are listed as skipped."""
        library = self.library.without(dict.fromkeys(np.flatnonzero(~kept).tolist(), reason))
        cues = (cue.only(kept.tolist()) for cue in self.cues)
        return replace(self, library=library, cues=[cue for cue in cues if cue.regions])

    def sampled(self, most: int, seed: int) -> "TrainingSet":
        """From each class with and without each cue in turn, so that a rare kind is taken whole."""
        kinds = joint_codes(len(self.labels), self.labels, *(cue.marked for cue in self.cues))
        order = in_turns(kinds, np.random.default_rng([seed, 5]).permutation(len(kinds)))
        return self.only(np.isin(np.arange(len(order)), order[:most]), "it was not sampled")

    def noting(self, code: str, subject: str, text: str) -> "TrainingSet":
        finding = Finding(code=code, subject=subject, text=text)
        return replace(self, findings=(*self.findings, finding))
