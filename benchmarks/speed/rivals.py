"""python rivals.py plain|captum MODEL FOLDER PASSES OUT: what a competent person would write.

Each makes three passes an image until it has made as many as the audit did. The plain script
inpaints a mask and a sham's. Captum's FeatureAblation blanks them, which costs it nothing.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import timm
import torch
from PIL import Image

BATCH = 8


def main(kind: str, model: Path, folder: Path, passes: int, out: Path) -> None:
    card = json.loads(model.with_suffix(".json").read_text())
    size, mean, std = (card["input"][key] for key in ("size", "mean", "std"))
    network = timm.create_model(card["architecture"], num_classes=2).eval()
    network.load_state_dict(safetensors.torch.load_file(model))
    names = sorted(f.relative_to(folder / "images") for f in (folder / "images").rglob("*.jpg"))
    masks = [np.asarray(Image.open(folder / "masks" / n.with_suffix(".png"))) for n in names]
    marked = [mask.astype(np.uint8) for mask in masks if mask.any()]

    def tensor(pixels: np.ndarray) -> torch.Tensor:
        view = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
        return ((torch.from_numpy(view) / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(
            2, 0, 1
        )

    def prepare(at: int) -> tuple[torch.Tensor, torch.Tensor | None]:
        pixels = np.asarray(Image.open(folder / "images" / names[at % len(names)]))
        one, other = (marked[(at + shift) % len(marked)] for shift in (0, 1))
        if kind == "captum":
            groups = cv2.resize(one, size, interpolation=cv2.INTER_NEAREST)
            return tensor(pixels)[None], torch.from_numpy(groups).long()[None, None]
        edits = [cv2.inpaint(pixels, hole, 3, cv2.INPAINT_TELEA) for hole in (one, other)]
        return torch.stack([tensor(each) for each in (pixels, *edits)]), None

    def batch(start: int) -> list[tuple[torch.Tensor, torch.Tensor | None]]:
        return [prepare(at) for at in range(start, min(start + BATCH, passes // 3))]

    if kind == "captum":
        from captum.attr import FeatureAblation
    scores = []
    with ThreadPoolExecutor(1) as pool, torch.inference_mode():
        for prepared in pool.map(batch, range(0, passes // 3, BATCH)):
            inputs = torch.cat([views for views, _ in prepared]).contiguous()
            if kind == "captum":
                groups = torch.cat([each for _, each in prepared])
                FeatureAblation(network).attribute(inputs, target=1, feature_mask=groups)
            else:
                scores += [network(part).softmax(dim=1)[:, 1] for part in inputs.split(BATCH)]
    if scores:
        out.write_text(
            json.dumps(dict(zip(map(str, names), torch.cat(scores)[::3].tolist(), strict=False)))
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]), Path(sys.argv[5]))
