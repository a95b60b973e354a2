"""Finding a project's images, models and tables again by their content, after they have moved."""

import contextlib
import functools
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import file_digest, is_plain_path, unused_folder
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.scan import list_images
from audit_engine.project.project import Project
from audit_engine.schema import TRAINING_SET
from audit_engine.schema.pack import PACK_FILE, PACK_FORMAT, KnownInput, PackList
from audit_engine.schema.provenance import MANIFEST_FILE, Manifest, Source
from audit_engine.schema.record import read_versioned

INPUT_FOLDER = "inputs"


@dataclass(frozen=True)
class Found:
    paths: dict[str, str]
    """By each input's old path in project.json, its new one."""
    notes: list[str]
    """What became of each input that was missing."""
    complete: bool


def missing_inputs(project: Project) -> list[str]:
    return [path for path in project.inputs() if not project.locate(path).exists()]


def last_part(path: str) -> str:
    """Return the name of a file or folder whose path may have been saved on another system."""
    return PureWindowsPath(path).name


def known_inputs(project: Project) -> dict[str, KnownInput]:
    """Return the content of each input, as the project's pack and its latest audit noted it.

    A pack lists whole folders, so it serves unless a later audit has read other files.
    """
    run, file = next(reversed(project.runs()), None), project.folder / PACK_FILE
    known = _audited(project, run) if run and (run / MANIFEST_FILE).is_file() else {}
    if file.is_file():
        remedy = "Open the pack again."
        listed = read_versioned(PackList, file, PACK_FILE, PACK_FORMAT, "pack's list", remedy)
        is_later = run and f"runs/{run.name}/{MANIFEST_FILE}" not in listed.files
        for path in project.inputs():
            packed = listed.left_out.get(path) or listed.left_out.get(
                project.state.moved.get(path, "")
            )
            read = known[path].files.items() if is_later and path in known else set()
            if packed and read <= packed.files.items():
                known[path] = packed
    return known


def _audited(project: Project, run: Path) -> dict[str, KnownInput]:
    state, kinds, saved = project.state, project.inputs(), Manifest.load(run)
    sources: list[tuple[str | None, Source | None]] = [
        (state.scores if state.closed else state.model, saved.model),
        (state.data, saved.images),
        (state.labels, saved.labels),
    ]
    sets = {each.name: each for each in state.external} | {TRAINING_SET: state.training}
    for name, files in saved.sets.items():
        if entry := sets.get(name):
            sources += [(entry.data, files.images), (entry.labels, files.labels)]
    # One with another name was chosen since that audit.
    return {
        path: KnownInput(kind=kinds[path], files=source.files, whole=False)
        for path, source in sources
        if path and source and source.files
        if last_part(source.path or "") in (last_part(path), last_part(state.moved.get(path, path)))
    }


def require_folders(places: Sequence[Path]) -> None:
    for place in places:
        if not place.is_dir():
            raise InputError(f"{place} is not a folder.", "Choose the one that the files are in.")


def find_inputs(project: Project, places: Sequence[Path], progress: Progress = SILENT) -> Found:
    """Look below these folders for each missing input. The project's state is not changed.

    Files that were rearranged, or lie among others, are copied into the project under their old
    names, since masks and labels go by those.
    """
    require_folders(places)
    known, missing, paths, notes = known_inputs(project), missing_inputs(project), {}, []
    listing, *parts = progress.split(
        ("Listing the files", 1), *((f"Looking for {last_part(path)}", 5) for path in missing)
    )
    files, complete = _Files(places, listing), True
    for path, part in zip(missing, parts, strict=True):
        name, content = last_part(path), known.get(path)
        if content is None or not all(is_plain_path(file or name) for file in (*content.files, "")):
            notes.append(f"Nothing records what “{name}” held. Choose it yourself, in Set up.")
            complete = False
            continue
        place, count = _search(files, name, content, project, part)
        complete &= bool(place) and count == len(content.files)
        share = f"{count:,} of its {len(content.files):,} files"
        if place is None:
            notes.append(
                f"“{name}” is not there unchanged" + (f": only {share} are." if count else ".")
            )
            continue
        paths[path] = project.stored(place)
        if count < len(content.files):
            notes.append(f"Found “{name}”, but only {share} are there unchanged.")
        elif place.is_relative_to(project.folder / INPUT_FOLDER):
            notes.append(
                f"Found the files of “{name}” rearranged or among others, "
                "and copied them into the project."
            )
        else:
            notes.append(f"Found “{name}”.")
    return Found(paths, notes, complete)


def _search(
    files: "_Files", name: str, content: KnownInput, project: Project, progress: Progress
) -> tuple[Path | None, int]:
    """Return where one input is now, and how many of its files were found."""
    wanted = {file or name: digest for file, digest in content.files.items()}
    own_file = name if "" in content.files else ""
    root, count = files.best_folder(wanted, progress)
    if root and count == len(wanted) and not _holds_more(root, content):
        return root / own_file, count
    copies = files.by_content(wanted, progress)
    if own_file and len(copies) == len(wanted) == 1:
        return copies[name], 1
    if wanted and len(copies) == len(wanted):
        return _copied(copies, project, "" if own_file else name) / own_file, len(copies)
    if content.kind == "images" and 2 * count > len(wanted):
        return root, count
    return None, len(copies)


def _holds_more(folder: Path, content: KnownInput) -> bool:
    """Return whether it has further images, which would join the audit and change its figures."""
    is_listed = content.kind == "images" and content.whole
    return is_listed and not set(list_images(folder).names) <= content.files.keys()


class _Files:
    """The files below some folders. Each is read at most once, and only if it could be wanted."""

    def __init__(self, places: Sequence[Path], progress: Progress) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._digest = functools.cache(_digest_if_readable)
        for folder, subfolders, names in (found for place in places for found in os.walk(place)):
            progress(0)
            subfolders.sort()
            for name in names:
                self._by_name[name].append(Path(folder, name))

    def best_folder(self, wanted: Mapping[str, str], progress: Progress) -> tuple[Path | None, int]:
        """Return the folder that holds most of the files under their own names, and how many."""
        roots = Counter[Path]()
        for done, (name, digest) in enumerate(wanted.items()):
            progress(done / len(wanted))
            parts = tuple(name.split("/"))
            for file in self._by_name.get(parts[-1], ()):
                if file.parts[-len(parts) :] == parts and self._digest(file) == digest:
                    roots[file.parents[len(parts) - 1]] += 1
        return roots.most_common(1)[0] if roots else (None, 0)

    def by_content(self, wanted: Mapping[str, str], progress: Progress) -> dict[str, Path]:
        """Return a file for each name that has one of the same kind and content, wherever it is."""
        digests, found = set(wanted.values()), dict[str, Path]()
        for file in self._candidates(wanted):
            progress(len(found) / len(digests))
            if (digest := self._digest(file)) in digests:
                found.setdefault(digest, file)
            if len(found) == len(digests):
                break
        return {name: found[digest] for name, digest in wanted.items() if digest in found}

    def _candidates(self, wanted: Mapping[str, str]) -> Iterator[Path]:
        names = {last_part(name) for name in wanted}
        suffixes = {Path(name).suffix.lower() for name in names}
        for name in sorted(self._by_name, key=lambda name: name not in names):
            if Path(name).suffix.lower() in suffixes:
                yield from self._by_name[name]


def _digest_if_readable(file: Path) -> str:
    """Return a file's digest. One that cannot be read is no match, and the search says so."""
    with contextlib.suppress(InputError):
        return file_digest(file) if file.is_file() else ""
    return ""


def _copied(files: Mapping[str, Path], project: Project, name: str) -> Path:
    parent = unused_folder(project.folder / INPUT_FOLDER, "found")
    try:
        for target, source in ((parent / name / each, file) for each, file in files.items()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    except OSError as error:
        shutil.rmtree(parent, ignore_errors=True)
        raise InputError(
            f"The files that were found could not be copied to {parent}: {os_reason(error)}.",
            "Check that the disk has room.",
        ) from error
    return parent / name
