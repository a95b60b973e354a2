"""The audit as one function call."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from audit_engine.card import ModelCard, read_card
from audit_engine.cues.cue import CueSource
from audit_engine.models import hub
from audit_engine.output import prepare_folder
from audit_engine.pipeline import AuditInputs, run_audit
from audit_engine.preparation import prepare
from audit_engine.progress import Progress, ProgressCallback
from audit_engine.result import AuditResult
from audit_engine.settings import Settings


def audit(
    *,
    model: str | Path | Callable[..., Any],
    data: str | Path,
    card: str | Path | ModelCard | None = None,
    labels: str | Path | None = None,
    cues: Mapping[str, str | Path] | None = None,
    anatomy: str | Path | None = None,
    out: str | Path | None = None,
    settings: Settings | None = None,
    trust_model: bool = False,
    accept_guess: bool = False,
    progress: ProgressCallback | None = None,
) -> AuditResult:
    """Audit a model on a folder of images. Raises InputError for anything the user can mend.

    `model` is a file, a folder, a hub name, or a module or function that takes a batch of images.
    `cues` maps each name to a folder of masks, or to one mask for a fixed region. `anatomy` is
    the same for the outlines of the lesion or organ. With `out`, the audit's files are written
    there. `progress` receives a text and the share done, and may raise to cancel.

        result = audit(model="model.safetensors", data="images", cues={"ruler": "masks"})
        print(result.cues[0].verdict)
    """
    settings = settings or Settings()
    sources = [CueSource.at(name, Path(path)) for name, path in (cues or {}).items()]
    outline = CueSource.at("anatomy", Path(anatomy)) if anatomy is not None else None
    fetching, loading, auditing, writing = Progress(progress).split(
        ("Downloading the model", 0), ("", 3), ("", 94), ("Saving the results", 3)
    )
    if isinstance(model, str | Path) and (name := hub.hub_name(model)):
        fetching(0)
        model = hub.download(name)
    classifier, dataset = prepare(
        Path(model) if isinstance(model, str) else model,
        read_card(Path(card)) if isinstance(card, str | Path) else card,
        Path(data),
        None if labels is None else Path(labels),
        settings.labels,
        trusted=trust_model,
        accept_guess=accept_guess,
        progress=loading,
    )
    inputs = AuditInputs(classifier, dataset, sources, outline)
    if out is not None:
        prepare_folder(Path(out), inputs=inputs.folders())
    output = run_audit(inputs, settings, auditing)
    if out is not None:
        writing(0)
        output.write(Path(out))
    return output.result
