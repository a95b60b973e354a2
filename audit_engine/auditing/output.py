"""The folder that an audit writes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import write_atomically
from audit_engine.data.image_set import ImageSet
from audit_engine.report.cases import KEY_FILE, case_key
from audit_engine.schema import RESULT_FILE, AuditResult
from audit_engine.schema.predictions import (
    PREDICTIONS_FILE,
    Prediction,
    as_text,
    predictions_csv,
    spreadsheet,
)
from audit_engine.schema.provenance import MANIFEST_FILE, Manifest

REPORT_FILE = "report.pdf"
ATTRIBUTES_FILE = "attributes.csv"


@dataclass(frozen=True)
class AuditOutput:
    result: AuditResult
    predictions: Sequence[Prediction]
    pictures: Mapping[str, bytes]
    manifest: Manifest
    dataset: ImageSet
    external: Mapping[str, ImageSet]

    def write(self, folder: Path) -> None:
        """`audit.json` comes last of the data, so a folder that has it is complete."""
        _clear_earlier_audit(folder)
        for name, content in self.pictures.items():
            write_atomically(folder / name, content)
        table = predictions_csv(self.predictions, self.result.classes)
        write_atomically(folder / PREDICTIONS_FILE, table)
        if names := self.dataset.attribute_names():
            rows = (
                [c.name, *(c.attributes.get(name, "") for name in names)]
                for c in self.dataset.cases
            )
            cells = (list(map(as_text, row)) for row in (["image", *names], *rows))
            write_atomically(folder / ATTRIBUTES_FILE, spreadsheet(cells, for_excel=False))
        manifest = self.manifest.changed(folder=str(folder.resolve()))
        write_atomically(folder / MANIFEST_FILE, manifest.as_json())
        write_atomically(folder / RESULT_FILE, self.result.as_json())
        if "report" in self.result.settings.steps:
            from audit_engine.report.pdf import render_pdf  # Slow to import, and often unused.

            write_atomically(folder / REPORT_FILE, render_pdf(self.result, folder))
            write_atomically(folder / KEY_FILE, case_key(self.result))


@dataclass(frozen=True)
class Export:
    """The images that were saved for a closed model."""

    folder: Path
    images: int
    skipped: int


def prepare_folder(folder: Path, *, inputs: Sequence[Path], create: bool = True) -> None:
    """Find out now, not after an hour's work, that the results cannot be saved there."""
    for source in inputs:
        if folder.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"The output folder {folder} lies inside {source}, which is never written to.",
                "Choose an output folder outside the images and masks.",
            )
    if not create:
        return
    remedy = "Choose another output folder."
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"The output folder {folder} cannot be created: {os_reason(error)}."
        raise InputError(cause, remedy) from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"You may not write to the output folder {folder}.", remedy)


def _clear_earlier_audit(folder: Path) -> None:
    """An old report or picture must not sit beside new figures. Nothing else is touched."""
    if not (folder / RESULT_FILE).is_file():
        return
    patterns = (
        "cue*-example*.jpg",
        "whole_image.*.jpg",
        "pair*-?.jpg",
        "map*-*.jpg",
        "mean-*-class*.jpg",
    )
    pictures = [path for pattern in patterns for path in (folder / "pictures").glob(pattern)]
    for path in (
        *(folder / n for n in (REPORT_FILE, KEY_FILE, ATTRIBUTES_FILE, RESULT_FILE)),
        *pictures,
    ):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f"{path} could not be replaced: {os_reason(error)}.",
                "Close any program that has it open, or choose another output folder.",
            ) from error
