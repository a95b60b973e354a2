"""cuecheck repeat"""

from pathlib import Path
from typing import Annotated

from audit_engine.cli import options
from audit_engine.cli.options import SavedAudit, TrustModel, given, named_paths, option


def repeat(
    audit: SavedAudit,
    trust_model: TrustModel = False,
    model: Annotated[Path | None, option("The model, if it has moved.", "FILE")] = None,
    data: options.MovedData = None,
    labels: options.MovedLabels = None,
    cue: options.MovedCues = None,
    anatomy: options.MovedAnatomy = None,
    external: options.MovedSets = None,
    train: Annotated[Path | None, option("The training images, if they have moved.", "DIR")] = None,
) -> None:
    """Run a saved audit again, and say whether its inputs and figures still match."""
    cues = named_paths("--cue", cue or [])
    sets = named_paths("--external", external or [])

    from audit_engine.base.progress import Progress
    from audit_engine.cli.console import progress_bar  # Keeps --help quick.
    from audit_engine.workflows.repeat import repeat_audit

    with progress_bar() as report:
        moved = given(
            model=model,
            data=data,
            labels=labels,
            cues=cues,
            anatomy=anatomy,
            external=sets,
            train=train,
        )
        comparison = repeat_audit(audit, moved, trusted=trust_model, progress=Progress(report))
    print(comparison.headline)
    for line in comparison.details(with_figures=True):
        print(f"  {line}")
