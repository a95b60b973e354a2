"""The audit as one function call."""

import copy
from collections.abc import Mapping
from pathlib import Path

from torch import nn

from audit_engine.card import ModelCard, read_card
from audit_engine.cues.cue import CueSource
from audit_engine.data.dataset import load_dataset
from audit_engine.errors import InputError
from audit_engine.models.classifier import Classifier
from audit_engine.models.load import checked, load_classifier
from audit_engine.output import prepare_folder
from audit_engine.pipeline import AuditInputs, run_audit
from audit_engine.progress import Progress, ProgressCallback
from audit_engine.result import AuditResult
from audit_engine.settings import Settings


def audit(
    *,
    model: str | Path | nn.Module,
    data: str | Path,
    card: str | Path | ModelCard | None = None,
    labels: str | Path | None = None,
    cues: Mapping[str, str | Path] | None = None,
    anatomy: str | Path | None = None,
    out: str | Path | None = None,
    settings: Settings | None = None,
    trust_model: bool = False,
    progress: ProgressCallback | None = None,
) -> AuditResult:
    """Audit a model on a folder of images. Raises InputError for anything the user can mend.

    `cues` maps each name to a folder of masks, or to one mask for a fixed region. `anatomy` is
    the same for the outlines of the lesion or organ. With `out`, the audit's files are written
    there. `progress` receives a text and the share done, and may raise to cancel.

        result = audit(model="model.safetensors", data="images", cues={"ruler": "masks"})
        print(result.cues[0].verdict)
    """
    sources = [CueSource.at(name, Path(path)) for name, path in (cues or {}).items()]
    outline = CueSource.at("anatomy", Path(anatomy)) if anatomy is not None else None
    loading, auditing, writing = Progress(progress).split(
        ("Loading the images and the model", 3), ("", 94), ("Saving the results", 3)
    )
    dataset = load_dataset(Path(data), None if labels is None else Path(labels), loading)
    if isinstance(card, str | Path):
        card = read_card(Path(card))
    if isinstance(model, str | Path):
        classifier = load_classifier(Path(model), card, trusted=trust_model)
    elif card is None:
        raise InputError("A model in memory needs its card.", "Pass card=ModelCard(...).")
    else:  # A copy, since the audit changes the model's mode and device.
        classifier = checked(Classifier(copy.deepcopy(model).cpu(), card, file_format="module"))
    if out is not None:
        masks = [source.path for source in (*sources, outline) if source and source.path]
        prepare_folder(Path(out), inputs=[Path(data), *masks])

    inputs = AuditInputs(classifier, dataset, sources, outline)
    output = run_audit(inputs, settings or Settings(), auditing)
    if out is not None:
        writing(0)
        output.write(Path(out))
    return output.result
