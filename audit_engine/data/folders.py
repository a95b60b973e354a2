"""Reading a folder of images, with labels from its subfolders or from a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from audit_engine.base.errors import InputError
from audit_engine.base.names import plain, quoted, without_suffix
from audit_engine.base.progress import SILENT, Progress
from audit_engine.data.decoding import depth_of, is_dicom, opened, read_header
from audit_engine.data.image import FileWindows, ImageError
from audit_engine.data.image_ids import Headers
from audit_engine.data.image_index import ImageIndex
from audit_engine.data.image_set import ALL_SPLITS, IS_A_MASK, Case, ImageSet
from audit_engine.data.labels import patient_id, read_labels
from audit_engine.data.layout import folder_labels, patient_folder, table_beside
from audit_engine.data.scan import Listing, list_images
from audit_engine.data.splits import HELD_OUT, split_of
from audit_engine.data.windows import HOUNSFIELD_IN_16_BITS, SetWindow, window_of
from audit_engine.schema import Skipped
from audit_engine.schema.settings import LabelRules

_COMPANION_ENDINGS = ("_superpixels", "_segmentation")
_MASK_ENDING = re.compile(r"[-_ ](mask|seg|gt)([-_ ]?\d+)?$", re.IGNORECASE)
_DEPTH_SAMPLE, _HOUNSFIELD_REACH, _MOST_MASK_COLOURS = 24, 4200, 8


def list_case_files(folder: Path) -> Listing:
    listing = list_images(folder)
    names = [n for n in listing.names if not without_suffix(n).endswith(_COMPANION_ENDINGS)]
    stems, folders = set(map(without_suffix, names)), {name.rpartition("/")[0] for name in names}

    drawn = _drawn_companions(folder, names, stems)

    of_masks = {
        f for f in folders if f != (own := re.sub(r"\bmasks$", "images", f)) and own in folders
    }

    def is_mask(name: str) -> bool:
        stem = without_suffix(name)
        bare = _MASK_ENDING.sub("", stem)
        has_image = bare != stem and bare in stems
        return name in drawn or has_image or name.rpartition("/")[0] in of_masks

    masks = {name: Skipped(image=name, reason=IS_A_MASK) for name in names if is_mask(name)}
    return Listing([n for n in names if n not in masks], [*listing.skipped, *masks.values()])


def _drawn_companions(root: Path, names: Sequence[str], stems: Collection[str]) -> set[str]:
    """Return the files that are named after another with a word added, and have few colours.

    They are masks, such as `0042_tumour.png`. A few files of each word are looked at.
    """
    by_word = defaultdict(list)
    for name in names:
        found = re.fullmatch(r"(.+?)[-_ ]([^\W\d_]+)[-_ ]?\d*", without_suffix(name))
        if found and found[1] in stems:
            by_word[found[2].casefold()].append(name)

    def is_drawn(name: str) -> bool:
        with suppress(ImageError), opened(root / name) as image:
            return image.convert("RGBA").getcolors(_MOST_MASK_COLOURS) is not None
        return False

    return {name for each in by_word.values() if all(map(is_drawn, each[:3])) for name in each}


def table_for(folder: Path, classes: Sequence[str]) -> Path | None:
    """Return a table in the folder, or next to it, that labels most of its images."""
    return table_beside(folder, list_case_files(folder).names, classes)


def load_images(
    folder: Path,
    table: Path | None = None,
    progress: Progress = SILENT,
    *,
    rules: LabelRules = LabelRules(),  # noqa: B008 (it is frozen)
    classes: Sequence[str] = (),
    rival: ImageIndex | None = None,
) -> ImageSet:
    """Read class folders, or any folder with a label table. `classes` are the model's, if known."""
    listing = list_case_files(folder)
    names, skipped = listing.names, listing.skipped
    if not names:
        return ImageSet(folder, (), skipped=tuple(skipped)).checked()
    headers = Headers(folder, progress)
    if table:
        labels = read_labels(table, folder, names, rules, classes, rival, headers)
    else:
        labels = folder_labels(folder, names, (*classes, *rules.class_map))
    no_label = "it has no row in the label table" if table else "it is not in a class folder"
    splits = {n: (n in labels.rows and labels.rows[n].split) or split_of(n) for n in names}
    counts = dict(sorted(Counter(filter(None, splits.values())).items()))
    split = _chosen_split(
        counts, rules.split, by_default=table is None and all(splits[n] for n in labels.rows)
    )

    cases, has_dicom_ids, windows = [], False, []
    spellings: dict[str, str] = {}
    for done, name in enumerate(names):
        progress(done / len(names))
        if split not in (ALL_SPLITS, splits[name]) and splits[name]:
            continue
        row = labels.rows.get(name)
        if row is None or not row.label:
            skipped.append(Skipped(image=name, reason="its label is blank" if row else no_label))
            continue
        if split not in (ALL_SPLITS, splits[name]):
            skipped.append(Skipped(image=name, reason="it is in none of the parts"))
            continue
        try:
            header = headers.take(name)
        except ImageError as error:
            skipped.append(Skipped(image=name, reason=error.reason))
            continue
        # A table is the surest source of ids, and a folder's name the least sure.
        ids = (
            row.patient if labels.sure_of_patients else "",
            patient_id(header.patient),
            row.patient,
            patient_folder(name),
        )
        has_dicom_ids |= bool(ids[1])
        patient = "" if rules.patient_column == "" else next(filter(None, ids), "")
        label = spellings.setdefault(plain(row.label), row.label)
        attributes = header.attributes | row.attributes
        issuer = row.issuer or (plain(header.issuer) if patient == ids[1] else "")
        windows.append(header.windows)
        cases.append(
            Case(
                name,
                label,
                patient,
                attributes,
                _shared(header.file_facts),
                splits[name],
                header.shape,
                header.deep,
                issuer=issuer,
            )
        )
    bits, window = _shared_scale(folder, cases, windows)
    grouped_by = (labels.grouped_by or "patient") if any(case.patient for case in cases) else None

    others = tuple(
        name for name in names if splits[name] not in ("", split) and split != ALL_SPLITS
    )
    return ImageSet(
        folder,
        tuple(cases),
        skipped=tuple(skipped),
        grouped_by=grouped_by,
        unmatched_rows=labels.unmatched_rows,
        table=table,
        bits=bits,
        own_window=window,
        splits=counts,
        split=split,
        other_splits=others,
        headings=labels.headings,
        like_ids=() if has_dicom_ids else labels.like_ids,
        keyed_by=labels.keyed_by,
        guessed_encoding=labels.guessed_encoding,
    ).checked()


def load_unlabelled(folder: Path, progress: Progress = SILENT) -> ImageSet:
    """Read every image of a folder, with an empty label."""
    listing = list_case_files(folder)
    cases, windows = [], []
    for done, name in enumerate(listing.names):
        progress(done / len(listing.names))
        try:
            header = read_header(folder / name)
        except ImageError as error:
            listing.skipped.append(Skipped(image=name, reason=error.reason))
            continue
        cases.append(
            Case(
                name,
                "",
                patient_id(header.patient) or patient_folder(name),
                shape=header.shape,
                deep=header.deep,
                issuer=plain(header.issuer),
            )
        )
        windows.append(header.windows)
    bits, window = _shared_scale(folder, cases, windows)
    skipped = tuple(listing.skipped)
    return ImageSet(folder, tuple(cases), skipped=skipped, bits=bits, own_window=window).checked()


def _shared(facts: Mapping[str, str]) -> Mapping[str, str]:
    """Return one shared copy of the facts, since most files of an archive are alike."""
    return _one_copy(tuple(facts.items()))


@lru_cache(maxsize=1000)
def _one_copy(facts: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(facts)


def _chosen_split(counts: Mapping[str, int], wanted: str | None, *, by_default: bool) -> str:
    """Split folders above the classes mean that only the held-out one is fit to audit."""
    if wanted is None:
        held_out = (name for name in HELD_OUT if name in counts and by_default and len(counts) > 1)
        return next(held_out, ALL_SPLITS)
    if plain(wanted) not in (ALL_SPLITS, *counts):
        raise InputError(
            f'The images have no part called "{wanted}".',
            f"Choose {quoted([*counts, ALL_SPLITS])}.",
        )
    return plain(wanted)


def _shared_scale(
    folder: Path, cases: Sequence[Case], windows: Sequence[FileWindows | None]
) -> tuple[int, SetWindow]:
    """Return the greatest depth among a sample of the deep images, and the set's own window.

    One dark image must not be taken for a shallower one, and brightened.
    """
    deep = (folder / case.name for case in cases if case.deep)
    files, found = [file for file in deep if not is_dicom(file)], []
    for file in files[:: 1 + len(files) // _DEPTH_SAMPLE]:
        try:
            found.append(depth_of(file))
        except ImageError:  # It is listed with its reason when the audit comes to decode it.
            continue
    window = window_of([each for each in windows if each])
    ends = [abs(end - HOUNSFIELD_IN_16_BITS) for _, *both in found for end in both]
    if ends and max(ends) < _HOUNSFIELD_REACH and window.choice is None:
        window = SetWindow(hounsfield_offset=HOUNSFIELD_IN_16_BITS)
    return max((bits for bits, _, _ in found), default=0), window
