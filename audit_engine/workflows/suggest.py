"""Proposing masks for the images that have not been reviewed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audit_engine.auditing.output import prepare_folder
from audit_engine.base.arrays import Pixels
from audit_engine.base.errors import InputError
from audit_engine.base.files import write_atomically
from audit_engine.base.names import without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.cues.detector import MOST_EXAMPLES, Detector, working_copy
from audit_engine.data.cue import MaskSource, Region, load_cue
from audit_engine.data.decoding import decode
from audit_engine.data.image import ImageError
from audit_engine.data.image_set import unlabelled
from audit_engine.data.mask_origin import Origin
from audit_engine.schema import Skipped
from audit_engine.schema.predictions import as_text, spreadsheet
from audit_engine.stats.limits import FEWEST_PAINTED

_BACKGROUNDS = 100


class Proposer:
    """Keeps its network between calls, so that each new answer costs only a little learning."""

    def __init__(self, folder: Path, bits: int, unreviewed: Sequence[str], seed: int = 0) -> None:
        self._folder, self._bits, self._finder = folder, bits, Detector(seed)
        self._shown: dict[str, Region | None] = {}
        self._backgrounds = (
            np.random.default_rng(seed).permutation(unreviewed)[:_BACKGROUNDS].tolist()
        )
        self.skipped: dict[str, Skipped] = {}

    def learn(self, reviewed: Mapping[str, Region | None], progress: Progress = SILENT) -> None:
        """`reviewed` has None for a cue-free image, and the latest answers last."""
        reading, learning = progress.split(("Reading your examples", 1), ("Learning the cue", 20))
        kinds = (
            [n for n, region in reviewed.items() if bool(region) == kind] for kind in (True, False)
        )
        chosen = {name: reviewed[name] for names in kinds for name in names[-MOST_EXAMPLES // 2 :]}
        for name in self._shown.keys() - chosen.keys():
            self._finder.forget(name)
            del self._shown[name]
        new = [
            name for name in chosen if name not in self._shown or self._shown[name] != chosen[name]
        ]
        for name, pixels in self._read(new, reading):
            region = self._shown[name] = chosen[name]
            self._finder.show(name, pixels, region.mask(pixels.shape) if region else None)
        if sum(map(bool, self._shown.values())) < FEWEST_PAINTED:
            raise InputError(
                f"Masks can be proposed once the cue is painted on {FEWEST_PAINTED} images.",
                "Ten is better, with ten more recorded as free of it.",
            )
        for _, pixels in self._read(self._backgrounds, reading):
            self._finder.add_background(pixels)
        self._backgrounds = []
        self._finder.learn(learning)

    def propose(
        self, names: Sequence[str], progress: Progress = SILENT
    ) -> Iterator[tuple[str, float, bytes]]:
        """Each image's name, score and mask. The mask is empty where the cue was not found."""
        for name, pixels in self._read(names, progress):
            found = self._finder.find(pixels)
            yield name, found.score, Origin("proposed", found.score).stamped(found.mask)

    def _read(self, names: Sequence[str], progress: Progress) -> Iterator[tuple[str, Pixels]]:
        def read(name: str) -> Pixels | ImageError:
            try:
                return working_copy(decode(self._folder / name, self._bits))
            except ImageError as error:
                return error

        for done, (name, pixels) in enumerate(zip(names, prefetched(read, names), strict=True)):
            progress(done / len(names))
            if isinstance(pixels, ImageError):
                self.skipped[name] = Skipped(image=name, reason=pixels.reason)
            else:
                yield name, pixels


@dataclass(frozen=True)
class Suggested:
    images: int
    found: int
    skipped: Sequence[Skipped]


def propose_masks(
    data: Path, source: MaskSource, out: Path, seed: int, progress: Progress = SILENT
) -> Suggested:
    """Write scores.csv, best first, and masks/. The images need no labels."""
    if source.fixed or source.path is None:
        raise InputError(
            "One mask is a fixed region, which needs no proposals.", "Name a folder of masks."
        )
    dataset = unlabelled(data)
    cue = load_cue(source, dataset)
    prepare_folder(out, inputs=[data, source.path])
    if any((out / "masks").glob("*")):
        raise InputError(f"{out / 'masks'} already holds masks.", "Choose a new output folder.")
    names = [case.name for case in dataset.cases]
    confirmed = cue.reviewed & ~cue.of_kind("proposed")
    order = np.random.default_rng(seed).permutation(np.flatnonzero(confirmed))
    rest = [names[at] for at in np.flatnonzero(~confirmed)]
    learning, looking = progress.split(("", 1000), ("Looking for the cue", len(rest)))
    proposer = Proposer(data, dataset.bits, rest, seed)
    proposer.learn({names[at]: cue.regions.get(at) for at in order}, learning)
    stems, scores = Counter(without_suffix(name).casefold() for name in names), {}
    for name, score, mask in proposer.propose(rest, looking):
        stem = without_suffix(name)
        write_atomically(
            out / "masks" / f"{name if stems[stem.casefold()] > 1 else stem}.png", mask
        )
        scores[name] = score
    rows = [(as_text(n), f"{scores[n]:.8f}") for n in sorted(scores, key=lambda n: -scores[n])]
    write_atomically(out / "scores.csv", spreadsheet([("image", "score"), *rows], for_excel=False))
    found = sum(score > 0.5 for score in scores.values())
    return Suggested(len(scores), found, [*dataset.skipped, *proposer.skipped.values()])
