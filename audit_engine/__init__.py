"""CueCheck's engine: has an image model learned the disease, or a shortcut?

The names in `__all__` are the public API, and keep working in later releases. Submodules are
internal. Importing this package does not import torch: each name loads when it is first used.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from audit_engine.version import VERSION as __version__

if TYPE_CHECKING:
    from audit_engine.api import audit, compare, compare_predictions, fix_data, repair_model
    from audit_engine.base.errors import InputError
    from audit_engine.schema import AuditResult, Comparison, DataFix, Repair
    from audit_engine.schema.card import ModelCard
    from audit_engine.schema.settings import Settings

# These libraries report on their use unless told not to, and read this when they are imported.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")

__all__ = [
    "AuditResult",
    "Comparison",
    "DataFix",
    "InputError",
    "ModelCard",
    "Repair",
    "Settings",
    "__version__",
    "audit",
    "compare",
    "compare_predictions",
    "fix_data",
    "repair_model",
]

_HOMES = {
    "audit": "api",
    "compare": "api",
    "compare_predictions": "api",
    "fix_data": "api",
    "repair_model": "api",
    "AuditResult": "schema",
    "DataFix": "schema",
    "Repair": "schema",
    "Comparison": "schema",
    "InputError": "base.errors",
    "ModelCard": "schema.card",
    "Settings": "schema.settings",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
