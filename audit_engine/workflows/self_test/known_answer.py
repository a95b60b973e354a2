"""Checking a whole audit, of a model that reads a red square and ignores a blue one."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import nn

from audit_engine.base.files import write_atomically
from audit_engine.data.image import encode_png
from audit_engine.data.masks import encode_mask
from audit_engine.report.preview import page_count, page_picture
from audit_engine.schema.card import InputSpec, ModelCard
from audit_engine.schema.settings import Settings
from audit_engine.spec import AuditSpec
from audit_engine.workflows import outputs
from audit_engine.workflows.audit.run import run_audit
from audit_engine.workflows.self_test import expect

_SIDE, _IMAGES = 48, 160
_CARD = ModelCard(
    classes=("well", "ill"), input=InputSpec(size=(_SIDE, _SIDE), mean=(0,), std=(1,))
)
_ANSWERS = {"red": "shortcut", "blue": "small_at_most"}


class _ReadsRed(nn.Module):
    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        red = (batch[:, 0] - batch[:, 1]).amax(dim=(1, 2)) - 0.3
        return 10 * torch.stack([-red, red], dim=1)


def audit(folder: Path) -> None:
    _draw_images(folder)
    spec = AuditSpec.of(
        model=_ReadsRed(),
        card=_CARD,
        data=folder / "images",
        cues={"red": folder / "red", "blue": folder / "blue.json"},
        settings=Settings(title="Self-test 検査", cache=False),  # The title needs both fonts.
        synthetic=True,
    )
    with outputs.saving(folder / "audit", outputs.AUDIT, spec) as draft:
        result = run_audit(spec, draft).result
    accuracy = result.baseline.balanced_accuracy
    expect(accuracy and abs(accuracy.value - 0.9) < 1e-6, f"The accuracy is {accuracy}, not 0.9.")
    answers = {cue.name: cue.answer for cue in result.cues}
    expect(answers == _ANSWERS, f"The answers are {answers}, not {_ANSWERS}.")
    pdf = (draft.folder / outputs.REPORT_FILE).read_bytes()
    expect(page_count(pdf) > 2 and page_picture(pdf, 0, 400).std() > 10, "The PDF is blank.")


def _draw_images(folder: Path) -> None:
    """Draw red on 90% of the ill and 10% of the well, and blue on half of each.

    Red is marked by masks, and blue by COCO polygons.
    """
    random, listed, outlines = np.random.default_rng(0), [], []
    for at in range(_IMAGES):
        is_ill, turn = at % 2, at // 2
        name = f"{_CARD.classes[is_ill]}/{at}.png"
        pixels = random.normal(100, 6, (_SIDE, _SIDE, 1)).repeat(3, axis=2).astype(np.uint8)
        mask, left = np.zeros((_SIDE, _SIDE), bool), int(random.integers(4, 38))
        if (turn % 10 > 0) == is_ill:
            pixels[3:8, left : left + 5], mask[1:10, left - 2 : left + 7] = (240, 60, 60), True
        if turn // 10 % 2:
            pixels[40:45, left : left + 5] = (60, 60, 240)
            corners = [left - 2, 38, left + 7, 38, left + 7, 47, left - 2, 47]
            outlines.append({"image_id": at, "category_id": 1, "segmentation": [corners]})
        listed.append({"id": at, "file_name": name, "width": _SIDE, "height": _SIDE})
        write_atomically(folder / "images" / name, encode_png(pixels))
        write_atomically(folder / "red" / name, encode_mask(mask))
    coco = {"images": listed, "annotations": outlines, "categories": [{"id": 1, "name": "blue"}]}
    write_atomically(folder / "blue.json", json.dumps(coco).encode())
