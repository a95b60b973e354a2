"""What the window and its worker say to each other. Importing this does not import torch."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from audit_engine.base.arrays import Pixels
from audit_engine.base.errors import (
    ClassError,
    InputError,
    OverlapError,
    TrustError,
)
from audit_engine.base.saving import SaveError, UnsavedResult
from audit_engine.data.image import Reading
from audit_engine.data.image_set import ImageSet
from audit_engine.inference.sample import Sample
from audit_engine.schema import AuditResult, CueSoFar, Finding, Performance, Skipped
from audit_engine.schema.project import ProjectState, RivalEntry
from audit_engine.schema.settings import CopyKind, MapMethod, Settings
from audit_engine.schema.sources import ModelSource
from audit_engine.workflows.repair.options import RepairOptions


@dataclass(frozen=True)
class BuildDemo:
    """Answered with the demo's folder."""

    folder: Path


@dataclass(frozen=True)
class CheckSetup:
    """Answered with a FirstLook, or with a Proposal where the card leaves something open."""

    model: ModelSource
    sample: ImageSet
    settings: Settings


@dataclass(frozen=True)
class FirstLook:
    performance: Performance
    findings: list[Finding]
    views: list[tuple[str, Pixels]]
    """A few images as the model sees them, each with its label."""
    skipped: tuple[Skipped, ...]
    unsupported_maps: dict[MapMethod, str]
    weight_sets: tuple[str, ...] = ()
    """Their names, where the file holds several."""


@dataclass(frozen=True)
class AskOpinion:
    """Answered with a WhatIf."""

    model: ModelSource
    image: Path
    reading: Reading
    settings: Settings
    mask: bytes | None
    whole: bool
    overlay: bool


@dataclass(frozen=True)
class ScoreImages:
    """Answered with an Answer for each image."""

    model: ModelSource
    images: ImageSet
    settings: Settings


@dataclass(frozen=True)
class FindSuspects(ScoreImages):
    """Answered with Suspects."""


@dataclass(frozen=True)
class FindText:
    """Answered with FoundText."""

    images: ImageSet
    cache: bool


@dataclass(frozen=True)
class InstallBackbone:
    """Answered with True. With no `source`, it is downloaded."""

    source: Path | None


@dataclass(frozen=True)
class PrepareFeatures:
    """Answered with True."""

    images: ImageSet
    cache: bool


@dataclass(frozen=True)
class Propose:
    """Answered with Proposals. The worker writes no mask."""

    cue: str
    reviewed: tuple[Sample, ...]
    unreviewed: tuple[Sample, ...]
    called_found: frozenset[str] | None
    """For a correction, the images on which the cue is proposed now."""
    cache: bool


@dataclass(frozen=True)
class Guess:
    """Answered with a mask for each image, by its name, if the cue was the last to be learned."""

    cue: str
    images: tuple[Sample, ...]


@dataclass(frozen=True)
class RunAudit:
    """Answered with the new run's folder."""

    folder: Path
    state: ProjectState
    trusted: bool


@dataclass(frozen=True)
class PrepareAudit:
    """Does some of an audit's work that needs no mask. Answered with whether that is all done."""

    folder: Path
    state: ProjectState
    trusted: bool


@dataclass(frozen=True)
class CompareModels:
    """Answered with the new comparison's folder."""

    folder: Path
    state: ProjectState
    models: dict[str, RivalEntry]
    trusted: frozenset[Path]


@dataclass(frozen=True)
class RepairModel:
    """Answered with the new repair's folder."""

    folder: Path
    state: ProjectState
    trusted: bool
    options: RepairOptions


@dataclass(frozen=True)
class FixData:
    """Answered with a DataFix. With no `out`, it only makes the plan."""

    folder: Path
    state: ProjectState
    copy: CopyKind | None
    out: Path | None


@dataclass(frozen=True)
class RepeatAudit:
    """Answered with a RepeatOutcome."""

    run: Path
    moved: dict[str, Path | None]
    """Where the project now keeps the model, data and labels."""
    trusted: bool


@dataclass(frozen=True)
class DownloadModel:
    """Answered with the model's folder."""

    name: str


@dataclass(frozen=True)
class ExportEdits:
    """Answered with an Export."""

    folder: Path
    state: ProjectState
    out: Path


@dataclass(frozen=True)
class CoverText:
    """Answered with the result's `text_boxes`, for every picture that it could print."""

    run: Path
    result: AuditResult


@dataclass(frozen=True)
class GroupAlike:
    """Answered with lists of the images' names."""

    images: ImageSet
    cache: bool


@dataclass(frozen=True)
class WritePack:
    """Answered with `out`."""

    folder: Path
    state: ProjectState
    out: Path
    images: bool
    model: bool


@dataclass(frozen=True)
class OpenPack:
    """Answered with `folder`."""

    pack: Path
    folder: Path


@dataclass(frozen=True)
class FindInputs:
    """Answered with Found."""

    folder: Path
    state: ProjectState
    place: Path


@dataclass(frozen=True)
class RunCheck:
    """Answered with True, if that part of the self-test passes. It may write in `folder`."""

    name: str
    folder: Path


Job = (
    BuildDemo
    | RunCheck
    | CoverText
    | GroupAlike
    | WritePack
    | OpenPack
    | FindInputs
    | CheckSetup
    | AskOpinion
    | RunAudit
    | PrepareAudit
    | CompareModels
    | RepairModel
    | FixData
    | RepeatAudit
    | DownloadModel
    | ExportEdits
    | ScoreImages
    | FindText
    | InstallBackbone
    | PrepareFeatures
    | Propose
    | Guess
)


@dataclass(frozen=True)
class Cancel:
    """Stop the job in hand. The worker answers Finished(None), unless it has just finished."""


@dataclass(frozen=True)
class StopAndKeep:
    """End the audit in hand early. The worker answers as usual, with what is known by now."""


@dataclass(frozen=True)
class Progressed:
    text: str
    done: float


@dataclass(frozen=True)
class Announced:
    """A first result."""

    news: str | CueSoFar


@dataclass(frozen=True)
class Finished:
    value: object


Kind = Literal["trust", "classes", "overlap"]
_KINDS: dict[type[InputError], Kind] = {
    TrustError: "trust",
    ClassError: "classes",
    OverlapError: "overlap",
}


@dataclass(frozen=True)
class Failure:
    cause: str
    remedy: str = ""
    details: str = ""
    """A traceback, where the fault is the program's own."""
    kind: Kind | None = None
    """Where the window has a control that mends it."""
    unsaved: UnsavedResult | None = None
    """A finished result that can still be saved elsewhere."""
    choices: tuple[str, ...] = ()
    """What the user must choose among: the labels in some masks, or the model's classes."""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        if isinstance(error, SaveError):
            return cls(error.cause, error.remedy, unsaved=error.unsaved)
        if isinstance(error, InputError):
            kind, choices = _KINDS.get(type(error)), getattr(error, "choices", ())
            return cls(error.cause, error.remedy_in_window, kind=kind, choices=choices)
        return cls(
            f"CueCheck ran into an unexpected problem ({type(error).__name__}).",
            "Your saved work is safe. Try again, and if it recurs, report it with the details.",
            "".join(traceback.format_exception(error)),
        )
