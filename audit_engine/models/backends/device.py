"""Choosing where the model runs."""

import numpy as np
import torch

from audit_engine.base.errors import InputError
from audit_engine.models.backends.choice import Trouble
from audit_engine.models.classifier import Classifier, noise_views


def use_best_device(classifier: Classifier) -> Trouble | None:
    """Move to CUDA or MPS where present. Returns why the model had to stay on the CPU, if so."""
    if any(getattr(part, "processor_only", False) for part in classifier.modules()):
        return None
    if torch.cuda.is_available():
        # Repeatable, and true float32 rather than the TensorFloat-32 that cuDNN would choose.
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.allow_tf32 = False
        return try_device(classifier, torch.device("cuda"))
    if torch.backends.mps.is_available():
        return try_device(classifier, torch.device("mps"))
    return None


def try_device(classifier: Classifier, device: torch.device) -> Trouble | None:
    """Keep the model on `device` only if it runs there and agrees with the CPU."""
    views = noise_views(classifier.card.input)[:1]
    expected = np.exp(classifier.log_scores(views))
    try:
        classifier.move_to(device)
        if np.allclose(np.exp(classifier.log_scores(views)), expected, atol=1e-3):
            return None
        trouble: Trouble = "gpu_differs"
    except (RuntimeError, AssertionError, InputError):  # Reported to the user by the caller.
        trouble = "gpu_failed"
    classifier.move_to(torch.device("cpu"))
    return trouble
