"""cuecheck repeat"""

from pathlib import Path
from typing import Annotated

from audit_engine.cli.options import SavedAudit, TrustModel, named_paths, option


def repeat(
    audit: SavedAudit,
    trust_model: TrustModel = False,
    model: Annotated[Path | None, option("The model, if it has moved.", "FILE")] = None,
    data: Annotated[Path | None, option("The images, if they have moved.", "DIR")] = None,
    labels: Annotated[Path | None, option("The label table, if it has moved.", "TABLE")] = None,
    cue: Annotated[
        list[str] | None, option("A cue's masks, if they have moved. Repeatable.", "NAME=PATH")
    ] = None,
    anatomy: Annotated[Path | None, option("The outlines, if they have moved.", "PATH")] = None,
) -> None:
    """Run a saved audit again, and say whether its inputs and figures still match."""
    cues = named_paths("--cue", cue or [])

    from audit_engine.cli.console import progress_bar  # Keeps --help quick.
    from audit_engine.progress import Progress
    from audit_engine.repeat import Moved, repeat_audit

    with progress_bar() as report:
        moved = Moved(model, data, labels, cues, anatomy)
        comparison = repeat_audit(audit, moved, trusted=trust_model, progress=Progress(report))
    print(comparison.headline)
    for line in comparison.details(with_figures=True):
        print(f"  {line}")
