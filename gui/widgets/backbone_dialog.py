"""Asking before the finder's backbone is downloaded."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from audit_engine.models import patch_backbone
from audit_engine.worker.messages import InstallBackbone, Job

from ..state.session import Session
from .basic import STRETCH, button, label, row
from .dialogs import Dialog, choose_folder


def offer_backbone(
    parent: QWidget,
    session: Session,
    run: Callable[[Job, Callable[[bool], None]], None],
    then: Callable[[], None] | None,
    basic: Callable[[], None] | None = None,
) -> None:
    """Offer the download, which `run` carries out. With `basic`, also offer to do without."""

    def installed(_done: bool) -> None:
        session.finder.installed = True
        session.changed.emit()
        if then:
            then()

    def install(source: Path | None) -> None:
        run(InstallBackbone(source), installed)

    def from_folder() -> None:
        dialog.reject()
        choose_folder(parent, f"Choose the folder that holds {patch_backbone.FILE}", install)

    def without() -> None:
        dialog.reject()
        if basic:
            basic()

    dialog = Dialog(
        parent,
        f"CueCheck {'finds things better with' if basic or not then else 'needs'} one download",
    )
    dialog.setMinimumWidth(560)
    dialog.accepted.connect(lambda: install(None))
    others = [button("I have the file…", from_folder)]
    others += [button("Use the basic finder", without)] if basic else []
    text = (
        f"The finder, which looks through your images, works best with a file of "
        f"{patch_backbone.MEGABYTES} MB from Hugging Face. No image and nothing about your work is "
        "sent."
    )
    if basic:
        text += (
            " The basic finder needs no download, but misses more and takes minutes for each cue."
        )
    dialog.present(
        label(text),
        label(
            f"With no network, fetch {patch_backbone.FILE} from huggingface.co/"
            f"{patch_backbone.NAME} on another computer.",
            "muted",
        ),
        row(*others, STRETCH),
        confirm="Download",
    )
