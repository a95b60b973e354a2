"""A Hugging Face image classifier, from a folder. Nothing is fetched from here."""

from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import torch
import transformers

from audit_engine.base.errors import InputError, first_line
from audit_engine.base.names import quoted
from audit_engine.data.image import Image
from audit_engine.models.classifier import normalised
from audit_engine.models.formats import read_config
from audit_engine.models.loaders.configs import class_names, cropping
from audit_engine.models.network import NOT_A_CLASSIFIER, Network
from audit_engine.models.preprocess import model_view
from audit_engine.schema.card import InputSpec
from audit_engine.schema.sources import ModelSource

_PROCESSOR_FILE = "preprocessor_config.json"
_RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def load(source: ModelSource) -> list[Network]:
    config = read_config(source.path)
    if "auto_map" in config:
        source.require_trust("comes with its author's own Python code")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, loaded = transformers.AutoModelForImageClassification.from_pretrained(
            source.path,
            local_files_only=True,
            trust_remote_code="auto_map" in config,
            output_loading_info=True,
            # Its config may name kernels on the hub, which would be fetched and run unasked.
            attn_implementation=None,
        )
    except Exception as error:  # Each architecture raises errors of its own.
        raise InputError(
            f"The model in {source.path} could not be loaded as an image classifier: "
            f"{first_line(error)}",
            f"Check that the folder is complete. {NOT_A_CLASSIFIER}",
        ) from error
    if missing := sorted(loaded["missing_keys"]):  # transformers would fill them at random.
        raise InputError(
            f"The model in {source.path} has no weights for {quoted(missing, most=3)}.",
            "It may be a backbone with no classifier. Choose one that was trained to classify.",
        )
    names = model.config.id2label
    return [
        Network(
            model,
            str(config["model_type"]),
            classes=class_names([names[at] for at in sorted(names)]),
            multi_label=model.config.problem_type == "multi_label_classification",
            channels=getattr(model.config, "num_channels", None),
            preprocessing=_preprocessing(source.path),
            has_outside_code="auto_map" in config,
        )
    ]


def _preprocessing(folder: Path) -> InputSpec | None:
    """Return the first of the usual recipes that gives what the model's own processor gives."""
    if not (folder / _PROCESSOR_FILE).is_file() or "auto_map" in read_config(
        folder, _PROCESSOR_FILE
    ):
        return None
    noise = np.random.default_rng(0).integers(0, 256, (30, 44, 3), dtype=np.uint8)
    # Several widths, since ways to centre a crop differ only for some.
    probes = [PIL.Image.fromarray(noise).resize((width, 301)) for width in range(400, 500, 7)]
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
        wanted = processor(probes, return_tensors="pt")["pixel_values"]
        specs = _recipes(processor, tuple(wanted.shape[2:]))
    except (OSError, ValueError, TypeError, KeyError):  # Set-up then tries recipes on a sample.
        return None

    def error(spec: InputSpec) -> float:
        found = normalised(
            [model_view(Image(np.asarray(p)), spec) for p in probes], spec, torch.device("cpu")
        )
        return float((found - wanted).abs().mean()) * 255 * min(spec.std)

    best = min(specs, key=error)
    best = min(best, best.changed(resampler="torch"), key=error)
    return best if error(best) < 1 else None


def _recipes(processor: Any, size: tuple[int, ...]) -> list[InputSpec]:
    def setting(name: str, otherwise: Any) -> Any:
        value = getattr(processor, name, None)
        return otherwise if value is None else value

    scale = 255 * setting("rescale_factor", 1 / 255) if setting("do_rescale", True) else 255
    normalising = setting("do_normalize", False)
    mean, std = (
        np.array(setting(n, v) if normalising else v)
        for n, v in (("image_mean", 0), ("image_std", 1))
    )
    first = dict(setting("size", {}))
    before = first.get("shortest_edge") or first.get("height") or size[0]
    kept = {min(1, size[0] / before), cropping(size[0], setting("crop_pct", 1))}
    base = {
        "size": size,
        "interpolation": _RESAMPLING.get(int(setting("resample", 2)), "bilinear"),
        "mean": (mean / scale).round(8).tolist(),
        "std": (std / scale).round(8).tolist(),
        "order": "bgr" if setting("do_flip_channel_order", False) else "rgb",
    }
    fits = [
        {"resize": resize, "crop_fraction": fraction, "centre": centre}
        for resize in ("crop", "stretch crop")
        for fraction in sorted(kept)
        for centre in ("round", "floor")
    ]
    return [InputSpec.model_validate(base | fit) for fit in ({}, *fits)]
