"""What to audit. The API, the commands, a project and a saved audit all describe it this way."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted
from audit_engine.schema import SECOND_READER, TEST_SET, TRAINING_SET, AuditResult, Stop
from audit_engine.schema.card import ModelCard, read_card
from audit_engine.schema.settings import Criteria, Settings
from audit_engine.schema.sources import ImageSource, MaskSource, ModelSource

Place = str | Path
Model = Place | Callable[..., Any]
MaskPlace = Place | MaskSource


@dataclass(frozen=True, kw_only=True)
class AuditSpec:
    """Everything that an audit is given. Build one with `of`, and run it with `run_audit`.

    It says only where things are, so it is cheap to make and to change.

    >>> spec = AuditSpec.of(model="model.onnx", data="images", external={"Leeds": "more"})
    >>> [source.name for source in spec.sets]
    ['', 'Leeds']
    """

    model: ModelSource
    images: ImageSource
    external: tuple[ImageSource, ...]
    training: ImageSource | None
    cues: tuple[MaskSource, ...]
    anatomy: MaskSource | None
    training_masks: tuple[MaskSource, ...]
    settings: Settings
    synthetic: bool
    repeats: AuditResult | None = None
    """The saved audit that this one is to reproduce, by its backend and its depth of reading."""
    first_criteria: Criteria | None = None
    """Those in force when the project gave its first result."""
    stop: Stop | None = None
    """Where to stop short, to keep what an audit had found or to repeat that."""

    @classmethod
    def of(
        cls,
        *,
        data: Place,
        model: Model | None = None,
        card: Place | ModelCard | None = None,
        labels: Place | None = None,
        cues: Mapping[str, MaskPlace] | None = None,
        anatomy: MaskPlace | None = None,
        external: Mapping[str, Place] | None = None,
        external_labels: Mapping[str, Place] | None = None,
        train: Place | None = None,
        train_labels: Place | None = None,
        train_cues: Mapping[str, MaskPlace] | None = None,
        settings: Settings | None = None,
        trust_model: bool = False,
        accept_guess: bool = False,
        closed: bool = False,
        synthetic: bool = False,
    ) -> Self:
        """Build a spec from the arguments of `audit`. Raises InputError.

        For a `closed` model, `model` is its table of scores.
        """
        cues, folders, tables = cues or {}, external or {}, external_labels or {}
        require_distinct("cue", cues)
        require_distinct("set", folders)
        strays = [name for name in tables if name not in folders]
        if train_labels and not train:
            strays.append(TRAINING_SET)
        if strays:
            raise InputError(
                f"There is a label table for {quoted(strays)}, but no such folder of images.",
                "Name the folder too, under the same name.",
            )
        return cls(
            model=ModelSource(None, None, trust_model, accept_guess, closed),
            images=ImageSource.at(TEST_SET, data, labels),
            external=tuple(ImageSource.at(n, f, tables.get(n)) for n, f in folders.items()),
            training=ImageSource.at(TRAINING_SET, train, train_labels) if train else None,
            cues=tuple(_masks(*each) for each in cues.items()),
            anatomy=None
            if anatomy is None
            else replace(_masks("anatomy", anatomy), is_anatomy=True),
            training_masks=tuple(_masks(*each) for each in (train_cues or {}).items()),
            settings=settings or Settings(),
            synthetic=synthetic,
        ).with_model(model, card)

    def with_model(self, model: Model | None, card: Place | ModelCard | None = None) -> Self:
        """Return the same audit of another model."""
        source = replace(
            self.model,
            model=Path(model) if isinstance(model, str) else model,
            card=read_card(Path(card)) if isinstance(card, Place) else card,
        )
        return replace(self, model=source)

    def with_settings(self, **changes: object) -> Self:
        return replace(self, settings=self.settings.changed(**changes))

    def printed_as(self, title: str, **options: object) -> Self:
        """Return the same audit under this title, with changes to its report's options."""
        return self.with_settings(title=title, report=self.settings.report.changed(**options))

    def without_maps(self) -> Self:
        """Return the same audit with no attribution, which sets no verdict."""
        return self.with_settings(steps=tuple(s for s in self.settings.steps if s != "attribution"))

    @property
    def sets(self) -> list[ImageSource]:
        """The audited images, the external sets, and last any training images."""
        return [self.images, *self.external, *filter(None, [self.training])]

    def paths(self) -> list[Path]:
        """Return every file and folder that is read, and so must never be written to."""
        masks = (*self.cues, self.anatomy, *self.training_masks)
        places = [
            self.model.model,
            *(place for source in self.sets for place in (source.folder, source.table)),
            *(source.path for source in masks if source),
        ]
        return [place for place in places if isinstance(place, Path)]


def require_distinct(what: str, names: Iterable[str]) -> None:
    """Raise InputError if a name is blank, reserved or repeated."""
    folded = [plain(name) for name in names]
    if len(set(folded) - {"", TRAINING_SET, SECOND_READER}) < len(folded):
        raise InputError(
            f"A {what}'s name is blank or repeated.", f"Give each {what} a name of its own."
        )


def _masks(name: str, masks: MaskPlace) -> MaskSource:
    return masks if isinstance(masks, MaskSource) else MaskSource.at(name, Path(masks))
