"""Saving a result of several files, so that nothing is lost whatever fails.

The files are written to a hidden draft inside the output folder. Once all are there, the earlier
result is moved aside and the new one is moved in. If that fails, both moves are undone and the new
result is kept elsewhere. A list of checksums, saved with each result, tells which files are
CueCheck's own to replace.
"""

import copy
import hashlib
import json
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import filelock

from audit_engine.base import files
from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.folders import unsaved_folder

_DRAFT_PREFIX, _JOURNAL, _LOCK = ".cuecheck-draft-", "journal.json", "lock"
_MOST_BYTES_HELD = 1_000_000_000
"""What the disk refuses is held in memory, up to this much."""


@dataclass(frozen=True)
class ResultKind:
    """One kind of output folder. A result only ever replaces one of its own kind."""

    name: str
    last_file: str
    """It is moved in last, so a folder that has it is complete. It is written before the PDF."""
    unlisted_files: Callable[[Path], Iterable[str]] | None = None
    """Names the files of a result that was saved with no list of checksums, as 0.4.0 did.
    None for a kind that is never replaced."""

    @property
    def checksum_file(self) -> str:
        return f".cuecheck-{self.name}.json"


@dataclass(frozen=True)
class UnsavedResult:
    """A finished result that is not where it was asked for."""

    kind: ResultKind
    contents: Mapping[str, Path | bytes]
    """Each file by its name in the result: where it is kept, or else its content."""

    def save(self, folder: str | Path) -> Path:
        """Save it in `folder`, and return that. Raises InputError."""
        with new_result(Path(folder), self.kind) as draft:
            for name, content in self.contents.items():
                draft.write(name, content if isinstance(content, bytes) else content.read_bytes())
        return Path(folder)


class SaveError(InputError):
    """A finished result could not be saved. `unsaved.save(folder)` saves it elsewhere."""

    unsaved: UnsavedResult
    kept_in: Path | None = None
    """None where no disk would take it, so that it is only in memory."""


class Draft:
    """A result while it is being written. `new_result` makes one."""

    def __init__(self, folder: Path, kind: ResultKind, inputs: Sequence[Path]) -> None:
        self.folder, self._kind, self._prefix = folder, kind, ""
        self._inputs = {path.resolve() for path in inputs}
        self._work = folder / f"{_DRAFT_PREFIX}{uuid.uuid4().hex[:6]}"
        self._lock = filelock.FileLock(self._work / _LOCK, timeout=0)
        self._contents: dict[str, Path | bytes] = {}
        self._checksums: dict[str, str] = {}
        self._irreplaceable: set[str] = set()
        self._held_sizes: list[int] = []
        self._is_only_copy = False

    def write(self, name: str, content: bytes, *, replaceable: bool = True) -> None:
        """Add a file. One that is not `replaceable` is never replaced or removed later."""
        name = self._prefix + name
        self._checksums[name] = hashlib.sha256(content).hexdigest()
        if not replaceable:
            self._irreplaceable.add(name)
        try:
            self._stage(name, content)
        except OSError as error:  # Saving tries it again, and keeps the result if that fails.
            self._contents[name] = content
            self._held_sizes.append(len(content))
            if sum(self._held_sizes) > _MOST_BYTES_HELD:
                raise _unwritable(self.folder, error) from error

    def subfolder(self, name: str) -> Self:
        """Return a draft that writes under `name`, and is saved along with this one."""
        part = copy.copy(self)
        part.folder, part._prefix = self.folder / name, f"{self._prefix}{name}/"
        return part

    def _stage(self, name: str, content: bytes) -> None:
        files.write_durably(path := self._work / "new" / name, content)
        self._contents[name] = path

    def _earlier_files(self) -> dict[str, str]:
        """Return the checksum of each file that is just as an earlier save left it."""
        if self._kind.unlisted_files is None:
            return {}
        listed: Mapping[str, str | None] | None = _read_names(
            self.folder / self._kind.checksum_file
        )
        if listed is None:
            listed = dict.fromkeys(self._kind.unlisted_files(self.folder))
        earlier = {}
        for name, checksum in {**listed, self._kind.checksum_file: None}.items():
            path = self.folder / name
            if _is_inside(name) and path.is_file() and not self._is_input(path):
                found = files.file_digest(path)
                if checksum in (None, found):
                    earlier[name] = found
        return earlier

    def _is_input(self, path: Path) -> bool:
        real = path.resolve()
        return not self._inputs.isdisjoint([real, *real.parents])

    def _refuse_to_replace(self, names: Iterable[str], earlier: Mapping[str, str]) -> None:
        for name in names:
            path = self.folder / name
            if name not in earlier and (path.exists() or path.is_symlink()):
                why = "It is not from an earlier run of this command, or has been edited since."
                if self._is_input(path):
                    why = "It is one of the inputs."
                elif self._kind.unlisted_files is None or path.is_dir():
                    why = "It may hold work of yours."
                raise InputError(
                    f"{self.folder} already holds {name}, which would be replaced. {why}",
                    "Choose a new output folder.",
                )

    def _commit(self, *, extend: bool) -> None:
        """Swap the earlier result for this one, or else leave the folder as it was."""
        earlier = self._earlier_files()
        self._refuse_to_replace(self._contents, earlier)
        for name, content in list(self._contents.items()):
            if isinstance(content, bytes):
                self._stage(name, content)
        if self._kind.unlisted_files:
            listed = {**earlier, **self._checksums} if extend else dict(self._checksums)
            for name in (self._kind.checksum_file, *self._irreplaceable):
                listed.pop(name, None)
            self._stage(self._kind.checksum_file, json.dumps(listed, indent=0).encode())
        incoming = sorted(self._contents, key=lambda name: name == self._kind.last_file)
        outgoing = [name for name in earlier if not extend or name in self._contents]
        outgoing.sort(key=lambda name: name != self._kind.last_file)
        files.write_durably(self._work / _JOURNAL, json.dumps(dict.fromkeys(incoming)).encode())
        try:
            for name in outgoing:
                _move(self.folder / name, self._work / "old" / name)
            for name in incoming:
                _move(self._work / "new" / name, self.folder / name)
            files.sync_folder(self.folder)
            files.remove(self._work / _JOURNAL)
        except BaseException:
            self._is_only_copy = True  # Of the earlier result, until that is back in place.
            _roll_back(self._work)
            self._is_only_copy = False
            raise
        _remove_empty_folders(self.folder, outgoing)

    def _keep(self, cause: str, remedy: str) -> SaveError:
        """Keep the finished result somewhere, and return the error that says where."""
        contents = {
            name: found for name in self._checksums if (found := self._find(name)) is not None
        }
        if missing := len(self._checksums) - len(contents):
            cause += f" Something else removed {missing:,} of its files while it was being made."
        kept = _copy_to_unsaved(contents, self._kind.name)
        if kept is None and all(isinstance(content, Path) for content in contents.values()):
            kept, self._is_only_copy = self._work / "new", True
            with suppress(OSError):  # So that a later save keeps it too.
                (self._work / _JOURNAL).touch()
        if kept:
            contents = {name: kept / name for name in contents}
            fate = f"The new result is kept in {kept}."
        else:
            contents = {name: _content(each) for name, each in contents.items()}
            fate = "The new result could not be kept in CueCheck's own folder either."
        error = SaveError(f"{cause} {fate}", remedy)
        error.unsaved, error.kept_in = UnsavedResult(self._kind, contents), kept
        return error

    def _find(self, name: str) -> Path | bytes | None:
        """Return a file of the draft, which a failed save may have left in the output folder."""
        if isinstance(content := self._contents[name], bytes) or content.is_file():
            return content
        moved = self.folder / name
        return (
            moved if moved.is_file() and files.file_digest(moved) == self._checksums[name] else None
        )

    def _close(self) -> None:
        self._lock.release()
        if not self._is_only_copy:
            shutil.rmtree(self._work, ignore_errors=True)


@contextmanager
def new_result(
    folder: Path,
    kind: ResultKind,
    *,
    expected: Iterable[str] = (),
    inputs: Sequence[Path] = (),
    extend: bool = False,
) -> Iterator[Draft]:
    """Yield a draft, and save it in `folder` when the block ends.

    Args:
        expected: Names that will be written. A clash is then found before the work starts.
        inputs: Files and folders that the work reads. They are never written to.
        extend: Keep the earlier result's other files, and not only the user's.

    Raises:
        InputError: At the start, if the folder cannot be used.
        SaveError: At the end, if the result cannot be saved. The earlier one is then whole.
    """
    try:
        for source in inputs:
            if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
                raise InputError(
                    f"The output folder {folder} lies inside {source}, which is never written to.",
                    "Choose an output folder outside the images and masks.",
                )
        recover(folder)
        draft, is_new = Draft(folder, kind, inputs), not folder.exists()
        names = expected if extend else [kind.last_file, *expected]
        draft._refuse_to_replace(names, draft._earlier_files())
    except OSError as error:
        raise _unwritable(folder, error) from error
    except RuntimeError as error:  # Python before 3.13 raises this for a loop of links.
        raise InputError(
            f"The output folder cannot be used: {error}.", "Choose another."
        ) from error
    try:
        try:
            draft._work.mkdir(parents=True)
            draft._lock.acquire()
        except OSError as error:
            raise _unwritable(folder, error) from error
        try:
            yield draft
        except Exception as error:
            if kind.last_file in draft._contents:  # Only the report's printing has failed.
                error.add_note(draft._keep("The report could not be printed.", "").cause)
            raise
        try:
            draft._commit(extend=extend)
        except InputError as error:
            raise draft._keep(error.cause, "Copy it to a folder of its own.") from error
        except OSError as error:
            raise draft._keep(
                f"The result could not be saved in {folder}: {os_reason(error)}.",
                "Close any program that has its files open, and check that the disk has room.",
            ) from error
    finally:
        draft._close()
        if is_new:
            with suppress(OSError):  # It fails unless the folder is empty.
                folder.rmdir()


def recover(folder: Path) -> None:
    """Undo any save in `folder` whose process was killed, and keep its result if finished."""
    for work in folder.glob(f"{_DRAFT_PREFIX}*"):
        # It is in use, or cannot be mended now. Either way it stays as it is.
        with suppress(filelock.Timeout, OSError):
            with filelock.FileLock(work / _LOCK, timeout=0):
                if (work / _JOURNAL).exists():
                    _roll_back(work)
                    if not _copy_to_unsaved(_files_in(work / "new"), "result"):
                        continue
            shutil.rmtree(work)


def _roll_back(work: Path) -> None:
    """Move the new files back to the draft, and the earlier ones back to their folder.

    `shutil.move` copies where it may not rename, which can be why the save failed.
    """
    folder, incoming = work.parent, _read_names(work / _JOURNAL) or {}
    for name in filter(_is_inside, reversed(list(incoming))):
        if not (work / "new" / name).exists() and (folder / name).exists():
            shutil.move(folder / name, work / "new" / name)
    for name, path in _files_in(work / "old").items():
        if not (folder / name).exists():
            shutil.move(path, folder / name)
    _remove_empty_folders(folder, filter(_is_inside, incoming))


def _copy_to_unsaved(contents: Mapping[str, Path | bytes], what: str) -> Path | None:
    """Write the files to a new folder of CueCheck's own, with no rename. None if that fails."""
    kept = files.unused_folder(unsaved_folder(), f"{what} {date.today()}")
    try:
        for name, content in contents.items():
            files.write_durably(kept / name, _content(content))
    except OSError:
        shutil.rmtree(kept, ignore_errors=True)
        return None
    return kept


def _content(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _files_in(folder: Path) -> dict[str, Path]:
    return {
        path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()
    }


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    files.rename(source, target)


def _remove_empty_folders(folder: Path, names: Iterable[str]) -> None:
    parents = {parent for name in names for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):  # It fails unless the folder is empty.
            (folder / parent).rmdir()


def _read_names(file: Path) -> dict[str, str | None] | None:
    """Read a journal or a list of checksums. None if it is missing or damaged."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"The output folder {folder} cannot be created or written to: {os_reason(error)}.",
        "Choose another output folder.",
    )
