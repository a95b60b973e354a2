"""inputs.json: where an audit's inputs were, and the SHA-256 of every file that it read."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from platform import python_version

from audit_engine.base.files import recalled_digest
from audit_engine.schema import Checksums
from audit_engine.schema.record import Record, read_versioned

MANIFEST_FILE = "inputs.json"
MANIFEST_FORMAT = 1

_LIBRARIES = (
    *("torch", "torchvision", "timm", "captum", "numpy", "scipy", "scikit-learn", "pillow"),
    "opencv-python-headless",
)


class Source(Record):
    """One file or folder. `path` is None for a model in memory or a cue with no masks."""

    path: str | None
    files: dict[str, str]
    """SHA-256 by path within the folder. A lone file has the empty name, beside any side files."""

    @classmethod
    def at(cls, path: Path | None, files: Mapping[str, str]) -> "Source":
        return cls(path=str(path.resolve()) if path else None, files=dict(sorted(files.items())))

    @property
    def sha256(self) -> str | None:
        if set(self.files) <= {""}:
            return self.files.get("")
        return listing_digest(self.files)


class Masks(Source):
    fixed: bool = False
    exact_names: bool = False
    suggested_by: tuple[str, ...] = ()
    label: str = ""


class SetFiles(Record):
    images: Source
    labels: Source | None = None
    given: bool = True
    """Otherwise it is the training part of the audited folder."""


class Manifest(Record):
    format: int = MANIFEST_FORMAT
    folder: str | None = None
    """Where the audit was saved."""
    stamp: str | None = None
    """A digest of the sizes and times that the model, tables and images had then."""
    model: Source
    images: Source
    labels: Source | None
    cues: dict[str, Masks]
    anatomy: Masks | None
    sets: dict[str, SetFiles] = {}  # noqa: RUF012 (pydantic copies defaults)

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        file = folder / MANIFEST_FILE
        return read_versioned(
            cls, file, MANIFEST_FILE, MANIFEST_FORMAT, "list of inputs", "Run the audit again."
        )

    def saved_in(self, folder: Path) -> "Manifest":
        """Return the manifest with its stamp, and its own place as text that JSON can hold."""
        place = str(folder.resolve()).encode(errors="replace").decode()
        return self.changed(folder=place, stamp=_stamp(self.watched_files(folder)))

    def watched_files(self, folder: Path) -> dict[Path, str]:
        """Return the digest of each file of the model, tables and images, by where it is now."""
        others = (source for each in self.sets.values() for source in (each.images, each.labels))
        files = {}
        for source in filter(None, (self.model, self.labels, self.images, *others)):
            root = self.locate(source, folder)
            if root is not None and root.exists():  # Set up reports what has moved.
                for name, digest in source.files.items():
                    files[(root.parent if name and "" in source.files else root) / name] = digest
        return files

    def sources(self) -> dict[str, Source]:
        """Return each input, under the words that a message uses for one of its files."""
        named = {
            "the model": self.model,
            "the image": self.images,
            "the label table": self.labels,
            **{f"the “{name}” mask": masks for name, masks in self.cues.items()},
            "the anatomy outline": self.anatomy,
            **{f"the “{name}” image": each.images for name, each in self.sets.items()},
            **{f"the “{name}” label table": each.labels for name, each in self.sets.items()},
        }
        return {words: source for words, source in named.items() if source}

    def checksums(self) -> Checksums:
        return Checksums(
            images=self.images.sha256,
            labels=self.labels.sha256 if self.labels else None,
            masks={name: masks.sha256 for name, masks in self.cues.items()},
            anatomy=self.anatomy.sha256 if self.anatomy else None,
            sets={name: each.images.sha256 for name, each in self.sets.items()},
        )

    def locate(self, source: Source, folder: Path) -> Path | None:
        """Return where an input is.

        One that has moved along with the audit is found from `folder`.
        """
        if source.path is None:
            return None
        if self.folder and Path(self.folder).anchor == Path(source.path).anchor:
            moved = (folder / os.path.relpath(source.path, self.folder)).resolve()
            if moved.exists():
                return moved
        return Path(source.path)

    def differences(self, now: "Manifest") -> Iterator[str]:
        old, new = self.sources(), now.sources()
        for words in {**old, **new}:
            was, files = (side[words].files if words in side else {} for side in (old, new))
            if set(was) == {""}:  # Version 0.4.0 did not list a model's side files.
                files = {name: digest for name, digest in files.items() if name == ""} or files
            for name in sorted({*was, *files}):
                if was.get(name) != files.get(name):
                    fate = "is new" if name not in was else "has changed"
                    fate = fate if name in files else "is missing or unusable"
                    yield " ".join(filter(None, [words[0].upper() + words[1:], name, fate])) + "."


def files_changed_since(folder: Path) -> bool:
    """Return whether the model, table or an image of a saved audit now has other content.

    Nothing is read unless a file has been touched since the audit, so this is quick.
    """
    if not (folder / MANIFEST_FILE).is_file():
        return False
    manifest, saved = Manifest.load(folder), (folder / MANIFEST_FILE).stat().st_mtime_ns
    files = manifest.watched_files(folder)
    # On Windows, an older file that is copied over an input leaves neither of its times later.
    any_touched = manifest.stamp not in (None, _stamp(files))
    for file, digest in files.items():
        if not file.exists():
            return True
        status = file.stat()
        is_later = max(status.st_mtime_ns, status.st_ctime_ns) > saved
        if (any_touched or is_later) and recalled_digest(file, status) != digest:
            return True
    return False


def _stamp(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with suppress(OSError):
            status = file.stat()
            digest.update(f"{status.st_size} {status.st_mtime_ns}\n".encode())
    return digest.hexdigest()


def listing_digest(files: Mapping[str, str]) -> str:
    """Return the SHA-256 of what `sha256sum` prints for these files, in the order of
    their names.
    """
    lines = "".join(f"{files[name]}  {name}\n" for name in sorted(files))
    return hashlib.sha256(lines.encode()).hexdigest()


def library_versions(also: tuple[str, ...] = ()) -> dict[str, str]:
    versions = {"Python": python_version()}
    for name in (*_LIBRARIES, *also):
        if found := next(iter(metadata.distributions(name=name)), None):
            versions[name] = found.version
    return versions
