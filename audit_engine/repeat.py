"""Running a saved audit again, and saying whether its inputs and figures still match."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from audit_engine.comparison import Comparison, compare
from audit_engine.cues.cue import CueSource
from audit_engine.data.dataset import load_dataset
from audit_engine.errors import InputError
from audit_engine.models.load import load_classifier
from audit_engine.names import quoted
from audit_engine.pipeline import AuditInputs, run_audit
from audit_engine.progress import SILENT, Progress
from audit_engine.provenance import MANIFEST_FILE, Manifest, Masks, Source
from audit_engine.result import AuditResult


@dataclass(frozen=True)
class Moved:
    """Inputs that are no longer where the audit found them."""

    model: Path | None = None
    data: Path | None = None
    labels: Path | None = None
    cues: Mapping[str, Path] = field(default_factory=dict)
    anatomy: Path | None = None


def repeat_audit(
    folder: Path, moved: Moved, *, trusted: bool, progress: Progress = SILENT
) -> Comparison:
    """Nothing is written, and the saved audit never grants trust."""
    saved = AuditResult.load(folder)
    folder = folder if folder.is_dir() else folder.parent
    if not (folder / MANIFEST_FILE).is_file():
        raise InputError(
            f"The audit in {folder} has no {MANIFEST_FILE} to say what its inputs were.",
            "Run the audit again. The new one can then be repeated.",
        )
    manifest = Manifest.load(folder)
    if unknown := [name for name in moved.cues if name not in manifest.cues]:
        raise InputError(
            f"The audit has no cue {quoted(unknown)}.", f"Its cues are {quoted(manifest.cues)}."
        )

    def find(source: Source, given: Path | None, option: str) -> Path:
        path = given or manifest.locate(source, folder)
        if path is None or not path.exists():
            cause = f"{path} does not exist." if path else "The model was not a file."
            raise InputError(cause, f"Say where it is now with {option}.")
        return path

    def masks(name: str, source: Masks, given: Path | None, option: str) -> CueSource:
        path = find(source, given, option) if given or source.path else None
        return CueSource(name, path, source.fixed, source.exact_names)

    def cues() -> Iterator[CueSource]:
        for name, source in manifest.cues.items():
            yield masks(name, source, moved.cues.get(name), f"--cue {name}=PATH")

    loading, auditing = progress.split(("Loading the images and the model", 3), ("", 97))
    table = find(manifest.labels, moved.labels, "--labels") if manifest.labels else moved.labels
    model, data = (
        find(manifest.model, moved.model, "--model"),
        find(manifest.images, moved.data, "--data"),
    )
    sources = list(cues())
    outline = None
    if manifest.anatomy:
        outline = masks("anatomy", manifest.anatomy, moved.anatomy, "--anatomy")
    dataset = load_dataset(data, table, loading)
    classifier = load_classifier(model, saved.model.card, trusted=trusted)
    inputs = AuditInputs(classifier, dataset, sources, outline, saved.synthetic)
    output = run_audit(inputs, saved.settings, auditing)
    return compare(saved, output.result, list(manifest.differences(output.manifest)))
