"""Building the demo project."""

import io
import shutil
import uuid
from pathlib import Path

import numpy as np
import safetensors.torch
from PIL import Image

from audit_engine.base.arrays import Mask, Pixels
from audit_engine.base.errors import InputError
from audit_engine.base.files import rename, write_atomically
from audit_engine.base.progress import SILENT, Progress
from audit_engine.base.threads import prefetched
from audit_engine.data.image import resized
from audit_engine.data.masks import encode_mask
from audit_engine.demo import HONEST_MODEL, SHORTCUT_MODEL, training
from audit_engine.demo.skin import draw_lesion, draw_ruler, stamped
from audit_engine.models.small_cnn import ARCHITECTURE
from audit_engine.project.mask_folder import MaskKey
from audit_engine.project.project import PROJECT_FILE, Project, is_vacant
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.project import RivalEntry, View
from audit_engine.schema.settings import Settings
from audit_engine.schema.sources import ImageSource

CARD = ModelCard(
    architecture=ARCHITECTURE,
    classes=("nevus", "melanoma"),
    input=InputSpec(size=(72, 96), mean=(training.MEAN,), std=(training.STD,)),
)
_IMAGES, _TRAINING_IMAGES = 160, 400
_SHAPE, _TRAINING_SHAPE = (300, 400), (150, 200)
_LEFT_TO_PAINT = 8
_RULER_RATES, _TELLTALE = (0.12, 0.88), (0.02, 0.98)
_TRAINING, _MASKS = "training-images", "training-masks"
_STEPS = 200


def ensure_demo(folder: Path, progress: Progress = SILENT) -> Project:
    """Open the demo in `folder`, building it first if need be. A half-built one never shows."""
    if not (folder / PROJECT_FILE).exists():
        if not is_vacant(folder):
            raise InputError(f"{folder} is in the way of the demo.", "Move or rename that folder.")
        draft = folder.with_name(f".demo-{uuid.uuid4().hex[:8]}")
        try:
            _build(Project.create(draft), progress)
            if folder.exists():
                folder.rmdir()
            rename(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return Project.open(folder)


def _build(project: Project, progress: Progress) -> None:
    drawing, preparing, first, second = progress.split(
        ("Drawing synthetic lesions", 3),
        ("Drawing synthetic lesions", 2),
        ("Training model A", 2),
        ("Training model B", 2),
    )
    cue = project.new_cue("ruler", "per_image")
    names = [f"{CARD.classes[at % 2]}/synthetic-{at + 1:03}.jpg" for at in range(_IMAGES)]
    for at, (clean, ruled, stroke) in enumerate(prefetched(_audit_case, range(_IMAGES))):
        drawing(at / _IMAGES)
        has_ruler = _has_ruler(at, _RULER_RATES)
        write_atomically(
            project.folder / "images" / names[at], _jpeg(ruled if has_ruler else clean)
        )
        if at < _IMAGES - _LEFT_TO_PAINT:
            project.masks.write(MaskKey.of(cue, names[at]), encode_mask(stroke & has_ruler))

    pairs = []
    for at, (*both, stroke) in enumerate(prefetched(_training_case, range(_TRAINING_IMAGES))):
        preparing(at / _TRAINING_IMAGES)
        pairs.append([resized(pixels, CARD.input.size) for pixels in both])
        name, has_ruler = f"{CARD.classes[at % 2]}/training-{at + 1:03}", _has_ruler(at, _TELLTALE)
        write_atomically(project.folder / _TRAINING / f"{name}.jpg", _jpeg(both[has_ruler]))
        write_atomically(project.folder / _MASKS / f"{name}.png", encode_mask(stroke & has_ruler))
    clean, ruled = np.stack(pairs, axis=1)
    labels = np.arange(_TRAINING_IMAGES) % 2
    for path, rates, steadiness, part in (
        (SHORTCUT_MODEL, _TELLTALE, 0, first),
        (HONEST_MODEL, (0.5, 0.5), 5, second),
    ):
        network = training.train(
            clean,
            ruled,
            labels,
            cue_rates=rates,
            steps=_STEPS,
            seed=0,
            steadiness=steadiness,
            progress=part,
        )
        write_atomically(project.folder / path, safetensors.torch.save(network.state_dict()))
    write_atomically(project.folder / "models" / "card.json", CARD.as_json())

    project.state = project.state.changed(
        model=SHORTCUT_MODEL,
        card=CARD,
        data="images",
        cues=(cue,),
        training=ImageSource(name=TRAINING_SET, data=_TRAINING),
        training_masks={cue.id: _MASKS},
        rivals=tuple(RivalEntry(model=path, card=CARD) for path in (SHORTCUT_MODEL, HONEST_MODEL)),
        settings=Settings(title="Demo: synthetic skin lesions"),
        synthetic=True,
        view=View(cue=cue.id),
    )
    project.save()


def _case(seed: list[int], label: int, shape: tuple[int, int]) -> tuple[Pixels, Pixels, Mask]:
    """Draw one lesion without and with a ruler, and the ruler's mask.

    The classes overlap, so that the ruler is an easier guide than the lesion.
    """
    random = np.random.default_rng(seed)
    atypia = float(np.clip(random.normal((0.3, 0.68)[label], 0.18), 0, 1))
    clean = draw_lesion(random, atypia, shape).pixels
    opacity, stroke = draw_ruler(random, shape)
    return clean, stamped(clean, opacity), stroke


def _audit_case(number: int) -> tuple[Pixels, Pixels, Mask]:
    return _case([0, number], number % 2, _SHAPE)


def _training_case(number: int) -> tuple[Pixels, Pixels, Mask]:
    return _case([1, number], number % 2, _TRAINING_SHAPE)


def _has_ruler(number: int, rates: tuple[float, float]) -> bool:
    """Return whether this image gets a ruler.

    Spread evenly rather than drawn by lot, so that the rates are exact.
    """
    return (number // 2 * 0.618 + 0.5) % 1 < rates[number % 2]


def _jpeg(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()
