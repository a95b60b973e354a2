"""The checks of an installation. Each makes its own inputs, and compares with a known answer.

Importing this does not import torch.
"""

from dataclasses import dataclass
from importlib import import_module, util
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.folders import bundled_folder
from audit_engine.models import patch_backbone


@dataclass(frozen=True)
class Check:
    name: str
    """Its module here, and its function, which takes an empty folder."""
    title: str
    needs: str | None = None
    """An optional library."""

    def why_skipped(self) -> str | None:
        """Say which optional part is absent. The installer brings them all, so there none is."""
        if bundled_folder().is_dir():
            return None
        if self.name == "files.finder" and not patch_backbone.is_installed():
            return "Its file has not been downloaded."
        is_absent = self.needs and not util.find_spec(self.needs)
        return f"The package {self.needs} is not installed." if is_absent else None


CHECKS = (
    Check("files.long_paths", "Saving files, under long names too"),
    Check("files.cache", "The cache"),
    Check("files.pictures", "PNG, JPEG, TIFF, BMP and WebP images"),
    Check("files.dicom", "DICOM: plain, RLE, JPEG, JPEG-LS and JPEG 2000"),
    Check("files.tables", "CSV and Excel tables"),
    Check("files.text", "Reading burnt-in text"),
    Check("files.finder", "The finder"),
    Check("models.weights", "PyTorch and safetensors weights"),
    Check("models.programs", "TorchScript, exported programs and model.py"),
    Check("models.timm_folder", "timm models"),
    Check("models.onnx", "ONNX models", "onnx"),
    Check("models.keras_files", "Keras models", "keras"),
    Check("models.transformers_folder", "Hugging Face models", "transformers"),
    Check("known_answer.audit", "An audit with a known answer, and its PDF"),
)


def run_check(name: str, folder: Path) -> None:
    """Run one check, which raises if it fails."""
    module, function = name.split(".")
    folder.mkdir(parents=True)
    getattr(import_module(f"{__name__}.{module}"), function)(folder)


def expect(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(fault)
