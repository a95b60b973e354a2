"""A project as one file, for a colleague: writing it, and opening it."""

import hashlib
import json
import os
import shutil
import sys
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from audit_engine.base.errors import InputError, os_reason
from audit_engine.base.files import file_digest, is_plain_path, rename, saving_remedy, suits_windows
from audit_engine.base.names import quoted
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.scan import list_images
from audit_engine.models.formats import model_source
from audit_engine.project.moved_inputs import INPUT_FOLDER, known_inputs, last_part
from audit_engine.project.project import PROJECT_FILE, Project, is_vacant
from audit_engine.schema.pack import PACK_FILE, PACK_FORMAT, InputKind, KnownInput, PackList
from audit_engine.schema.record import refuse_newer_format
from audit_engine.version import VERSION

_NOTICE_FILE = "README.txt"
_FIGURES, _PICTURES = (".json", ".csv", ".sha256"), (".jpg", ".png", ".pdf")
_CHUNK, _LONGEST_LIST = 2**20, 2 * 10**8
_AGAIN = "Ask for it to be packed and sent again. Nothing was opened."
_RENAME = "Ask its sender to rename that, and to pack the project again. Nothing was opened."
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, KeyError)


def what_identifies(*, images: bool) -> list[str]:
    """Say what in a pack can identify a patient."""
    return [
        *(["The images themselves, with any burnt-in text and DICOM tags."] if images else []),
        "The images' file names, which name every mask and every score.",
        "The label tables, whole, with any patient ids, ages and other columns.",
        "What the audits recorded of each image from those tables and from DICOM tags.",
        "Whatever was typed: notes, tags and the names of cues.",
        "The paths of the files on the first computer, which may hold its user's name.",
    ]


def write_pack(
    project: Project, out: Path, *, images: bool, model: bool, progress: Progress = SILENT
) -> None:
    """Save the project's masks, results, notes and tables in `out`.

    Its images, the pictures of them in its results, and its models go in only if asked for.
    """
    if out.exists() and not _is_pack(out):
        raise InputError(f"{out} exists, and is not a packed project.", "Choose another name.")
    noting, writing = progress.split(("Noting the inputs", 1), ("Packing the project", 2))
    # The masks that came with training images may lie among those images, or embed them.
    wanted = {"images": images, "masks": images, "model": model, "table": True}
    contents: dict[str, Path | bytes] = dict(_own_files(project, images=images, model=model))
    masks = project.state.training_masks.values()
    known, left_out, packed_at = known_inputs(project), {}, {}
    for number, (path, kind) in enumerate(project.inputs().items(), 1):
        place = project.locate(path)
        if wanted[kind] and not place.exists():
            raise InputError(f"{place} cannot be packed: it does not exist.", "Find it in Set up.")
        with_masks = any(path in (each, each.rpartition("#")[0]) for each in masks)
        files = _files_of(place, kind, with_masks=with_masks) if place.exists() else {}
        if wanted[kind]:
            packed_at[path] = inside = f"{INPUT_FOLDER}/{number}/{last_part(path)}"
            parent = inside if place.is_dir() else inside.rpartition("/")[0]
            contents |= {f"{parent}/{name}" if name else inside: f for name, f in files.items()}
        elif files:
            left_out[path] = KnownInput(kind=kind, files=dict(_digests(files, noting)))
        elif path in known:
            left_out[path] = known[path]
    contents[PROJECT_FILE] = project.state.after_move(packed_at).as_json()
    lines = ["A CueCheck project. Open it in CueCheck.", "", "What in it can identify a patient:"]
    lines += [f"- {line}" for line in what_identifies(images=images)]
    contents[_NOTICE_FILE] = "\r\n".join([*lines, ""]).encode()
    if refused := [content for name, content in contents.items() if not _is_allowed(name)]:
        raise InputError(f"{refused[0]!s} cannot be packed under its name.", "Rename it.")
    _write(contents, left_out, out, writing)


def open_pack(pack: Path, folder: Path, progress: Progress = SILENT) -> Project:
    """Unpack into a vacant folder, and nowhere else. After any fault, nothing is left there."""
    if not is_vacant(folder):
        raise InputError(f"{folder} is not empty.", "Choose a new or empty folder.")
    if not pack.is_file():
        raise InputError(f"The packed project {pack} does not exist.", "Check its name.")
    (unpacking,), existed = progress.split(("Unpacking the project", 1)), folder.exists()
    with _reading(pack):
        archive = zipfile.ZipFile(pack)
    with archive:
        listed = _checked_list(archive, pack)
        try:
            _extract(archive, pack, listed, folder, unpacking)
            return Project.open(folder)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            if existed:
                folder.mkdir(exist_ok=True)
            raise


def _own_files(project: Project, *, images: bool, model: bool) -> Iterator[tuple[str, Path]]:
    results = (run for kind in ("runs", "comparisons", "repairs") for run in project.runs(kind))
    for folder in (project.masks.folder, *results):
        for file in sorted(folder.rglob("*")):
            name = file.relative_to(project.folder).as_posix()
            is_wanted = images if file.suffix in _PICTURES else file.suffix in _FIGURES or model
            if (
                file.is_file()
                and "/." not in name
                and (is_wanted or folder == project.masks.folder)
            ):
                yield name, file


def _files_of(place: Path, kind: InputKind, *, with_masks: bool) -> dict[str, Path]:
    """Return an input's files by their paths within it. A lone file has the empty name."""
    folder = place if place.is_dir() else place.parent
    if kind == "model":
        names = list(model_source(place).files)
    elif with_masks and place.is_dir():  # They may be annotations, and not images.
        names = [
            f.relative_to(place).as_posix() for f in sorted(place.rglob("[!.]*")) if f.is_file()
        ]
    else:
        names = list_images(place).names if place.is_dir() else [""]
    return {name: folder / name if name else place for name in names}


def _digests(files: Mapping[str, Path], progress: Progress) -> Iterator[tuple[str, str]]:
    for done, (name, file) in enumerate(files.items()):
        progress(done / len(files))
        yield name, file_digest(file)


def _write(
    contents: Mapping[str, Path | bytes],
    left_out: dict[str, KnownInput],
    out: Path,
    progress: Progress,
) -> None:
    draft, digests = out.with_name(f".{uuid.uuid4().hex[:12]}.tmp"), {}
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for done, (name, content) in enumerate(contents.items()):
                    progress(done / len(contents))
                    digest = hashlib.sha256()
                    with archive.open(name, "w", force_zip64=True) as member:
                        for chunk in [content] if isinstance(content, bytes) else _chunks(content):
                            digest.update(chunk)
                            member.write(chunk)
                    digests[name] = digest.hexdigest()
                listed = PackList(version=VERSION, files=digests, left_out=left_out)
                archive.writestr(PACK_FILE, listed.as_json())
            file.flush()
            os.fsync(file.fileno())
        rename(draft, out)
    except OSError as error:
        raise InputError(
            f"{out} could not be saved: {os_reason(error)}.",
            saving_remedy(error),
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _is_pack(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return PACK_FILE in archive.namelist()
    except _DAMAGE:
        return False


def _is_allowed(name: str) -> bool:
    """Return whether a pack may hold this. Hidden files would pass for CueCheck's own records."""
    return is_plain_path(name) and not any(part.startswith(".") for part in name.split("/"))


@contextmanager
def _reading(pack: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise _damaged(pack) from error


def _damaged(pack: Path) -> InputError:
    return InputError(f"{pack.name} is cut short or damaged, or is not a packed project.", _AGAIN)


def _checked_list(archive: zipfile.ZipFile, pack: Path) -> PackList:
    members = archive.infolist()
    with _reading(pack):
        methods = {each.compress_type for each in members}
        if archive.getinfo(PACK_FILE).file_size > _LONGEST_LIST or not methods <= {
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        }:
            raise _damaged(pack)
        values = json.loads(archive.read(PACK_FILE))
    refuse_newer_format(values, PACK_FORMAT, pack)
    listed = PackList.checked(values, what=f"The list in {pack.name}", remedy=_AGAIN)
    if not all(_is_allowed(each.filename) for each in members):
        raise InputError(
            f"{pack.name} holds a file that would lie outside the project, or hidden in it.",
            "CueCheck did not make it so. Do not trust it. Nothing was opened.",
        )
    names = sorted(each.filename for each in members)
    if sys.platform == "win32" and (refused := [n for n in names if not suits_windows(n)]):
        raise InputError(
            f"{pack.name} holds a name that Windows does not allow: {quoted(refused, most=1)}.",
            _RENAME,
        )
    if names != sorted([*listed.files, PACK_FILE]) or PROJECT_FILE not in names:
        raise _damaged(pack)
    return listed


def _extract(
    archive: zipfile.ZipFile, pack: Path, listed: PackList, folder: Path, progress: Progress
) -> None:
    def chunks(name: str) -> Iterator[bytes]:
        digest = hashlib.sha256()
        with _reading(pack), archive.open(name) as member:
            while chunk := member.read(_CHUNK):
                digest.update(chunk)
                yield chunk
        if name != PACK_FILE and digest.hexdigest() != listed.files[name]:
            raise _damaged(pack)

    # The project's own file comes last, so that an unfinished folder is no project.
    names = sorted(archive.namelist(), key=lambda name: name == PROJECT_FILE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        size = sum(each.file_size for each in archive.infolist())
        if size > shutil.disk_usage(folder).free:
            raise InputError(
                f"{pack.name} needs {size / 1e6:,.0f} MB, and the disk has less.", "Make room."
            )
        for done, name in enumerate(names):
            progress(done / len(names))
            if (folder / name).exists():
                raise InputError(
                    f'{pack.name} holds "{name}" twice, under names that this computer takes for '
                    "one, as it does capital and small letters.",
                    _RENAME,
                )
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.writelines(chunks(name))
    except OSError as error:
        raise InputError(
            f"{pack.name} could not be unpacked into {folder}: {os_reason(error)}.",
            "Check that the disk has room and that you may write to that folder.",
        ) from error
