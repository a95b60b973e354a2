"""Fetching from Hugging Face by name: the only use that CueCheck makes of the network."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from audit_engine.base.errors import InputError, last_line
from audit_engine.base.names import plain
from audit_engine.models.formats import CONFIG_FILE, SUFFIXES


def hub_name(model: str | Path) -> str | None:
    """Return the name, if `model` reads as one and not as a mistyped path."""
    text = Path(model).as_posix().strip()
    name = re.sub(r"^(hf[-_]hub:|hf:|https:/+huggingface\.co/)", "", text)
    if Path(model).exists() or name.lower().endswith(SUFFIXES):
        return None
    if re.fullmatch(r"\w+\.\w*in\d+k\w*", name):  # As timm writes them: resnet18.a1_in1k.
        return f"timm/{name}"
    is_local = name == text and Path(name).parent.exists()
    return name if re.fullmatch(r"\w[\w-]*/\w[\w.-]*", name) and not is_local else None


def download(name: str) -> Path:
    """Download a model, and return its folder in the hub's cache. Only the name is sent."""
    from huggingface_hub import snapshot_download

    try:
        for weights in ("model*.safetensors", "pytorch_model*.bin"):
            patterns = [CONFIG_FILE, "preprocessor_config.json", "*.index.json", "*.py", weights]
            folder = _fetched(partial(snapshot_download, name, allow_patterns=patterns))
            if any(folder.glob(weights)):
                break
    except Exception as error:  # The hub's errors differ with its HTTP library.
        raise InputError(
            f'"{name}" is not a file here, and could not be downloaded from Hugging Face: '
            f"{last_line(error)}",
            "Check the name and the network connection, or choose a folder that holds the model.",
        ) from error
    return folder


def download_file(name: str, file: str) -> Path:
    """Download one file of a model, and return it in the hub's cache. Only the names are sent."""
    from huggingface_hub import hf_hub_download

    try:
        return _fetched(partial(hf_hub_download, name, file))
    except Exception as error:  # The hub's errors differ with its HTTP library.
        raise InputError(
            f"{name} could not be downloaded from Hugging Face: {last_line(error)}",
            f"Check the network connection. Or fetch {file} from https://huggingface.co/{name} "
            "on another computer, and choose the folder that holds it.",
        ) from error


def _fetched(fetch: Callable[..., str]) -> Path:
    """Fetch anonymously. A saved login is sent only for a model that is private or gated."""
    from huggingface_hub import constants, errors, get_token

    constants.HF_HUB_DISABLE_TELEMETRY = True  # A program may have imported it before CueCheck.
    try:
        return Path(fetch(token=False))
    except errors.RepositoryNotFoundError:
        if not get_token():
            raise
        return Path(fetch(token=True))


def display_name(path: Path) -> str:
    """Return a model's name.

    A downloaded one's folder is named after a commit, so use the hub's.
    """
    cached = path.parent.parent.name
    is_cached = cached.startswith("models--") and path.parent.name == "snapshots"
    return cached.removeprefix("models--").replace("--", "/") if is_cached else path.name


def model_names(paths: Sequence[Path]) -> list[str]:
    """Return each file's stem, with as much more of its path as tells it from the others."""
    forms = (
        [display_name(path) if path.is_dir() else path.stem for path in paths],
        [path.name for path in paths],
        [f"{path.resolve().parent.name}/{path.stem}" for path in paths],
    )
    numbered = [f"{name} ({number})" for number, name in enumerate(forms[0], 1)]
    return next((f for f in forms if len(set(map(plain, f))) == len(paths)), numbered)
