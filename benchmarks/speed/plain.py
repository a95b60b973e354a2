"""python plain.py MODEL FOLDER PASSES OUT: what a competent person would write.

It scores each image, and inpaints a mask and a sham's, until it has made so many passes.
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


def main(model: Path, folder: Path, passes: int, out: Path) -> None:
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

    def prepare(at: int) -> torch.Tensor:
        pixels = np.asarray(Image.open(folder / "images" / names[at % len(names)]))
        holes = (marked[(at + shift) % len(marked)] for shift in (0, 1))
        edits = [cv2.inpaint(pixels, hole, 3, cv2.INPAINT_TELEA) for hole in holes]
        return torch.stack([tensor(each) for each in (pixels, *edits)])

    def batch(start: int) -> list[torch.Tensor]:
        return [prepare(at) for at in range(start, min(start + BATCH, passes // 3))]

    scores = []
    with ThreadPoolExecutor(1) as pool, torch.inference_mode():
        for prepared in pool.map(batch, range(0, passes // 3, BATCH)):
            inputs = torch.cat(prepared).contiguous()
            scores += [network(part).softmax(dim=1)[:, 1] for part in inputs.split(BATCH)]
    untouched = zip(map(str, names), torch.cat(scores)[::3].tolist(), strict=False)
    out.write_text(json.dumps(dict(untouched)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
