import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_engine import InputError
from audit_engine.project.moved_inputs import find_inputs, missing_inputs
from audit_engine.project.pack import open_pack, write_pack
from audit_engine.project.project import Project
from audit_engine.schema.sources import ImageSource
from audit_engine.workflows.project import add_run
from tests.analyses.test_review import painted_project
from tests.scenes import Reader, make_scene

RELEASED = Path(__file__).parents[1] / "fixtures/release-0.4.0"


def files(folder, pattern="*"):
    found = (f for f in folder.rglob(pattern) if f.is_file() and not f.name.startswith("."))
    return {f.relative_to(folder).as_posix(): f.read_bytes() for f in found}


@pytest.fixture(scope="module")
def handed(tmp_path_factory):
    """Both packs of a project, and a copy of its files. The first computer is then gone."""
    root = tmp_path_factory.mktemp("handed")
    scene = make_scene(root / "first", count=24)
    other = make_scene(root / "first/Leeds", count=12, seed=1)
    project = painted_project(root / "first", scene, Reader(cue=8))
    settings = project.state.settings
    report = settings.report.changed(notes="Łódź", tags={scene.names[0]: "hair"})
    project.state = project.state.changed(
        labels=str(scene.table(range(24))),
        external=(ImageSource.at("Leeds", other.images, other.table(range(50, 62))),),
        settings=settings.changed(report=report, cache=False),
    )
    project.save()
    add_run(project, trusted=True)
    write_pack(project, root / "bare.cuecheck", images=False, model=False)
    write_pack(project, root / "whole.cuecheck", images=True, model=True)
    shutil.move(root / "first", root / "second")
    return root


def test_a_pack_holds_no_image_or_model_and_says_what_identifies(handed, cuecheck, tmp_path):
    with zipfile.ZipFile(handed / "bare.cuecheck") as archive:
        names = archive.namelist()
        assert b"file names" in archive.read("README.txt")
    assert {Path(n).suffix for n in names if not n.startswith("masks/")} == {
        ".json",
        ".csv",
        ".sha256",
        ".txt",
    }
    copy = shutil.copytree(RELEASED, tmp_path / "demo") / "project"  # Its inputs lie within it.
    code, said, _ = cuecheck("pack", copy, "--out", tmp_path / "old.cuecheck")
    assert (code, "It holds no images and no model." in said, "patient ids" in said) == (
        0,
        True,
        True,
    )
    with zipfile.ZipFile(tmp_path / "old.cuecheck") as archive:
        rest = [n for n in archive.namelist() if not n.startswith(("masks/", "inputs/"))]
    assert {Path(name).suffix for name in rest} == {".json", ".csv", ".sha256", ".txt"}


@pytest.mark.parametrize("name", ["bare", "whole"])
def test_it_opens_elsewhere_with_every_mask_run_and_note_and_repeats(
    handed, cuecheck, tmp_path, name
):
    search = ["--find", handed / "second"] * (name == "bare")
    assert cuecheck("unpack", handed / f"{name}.cuecheck", "--out", tmp_path / "p", *search)[0] == 0
    was, now = Project.open(handed / "second/project"), Project.open(tmp_path / "p")
    assert missing_inputs(now) == []
    assert (now.state.settings, now.state.cues) == (was.state.settings, was.state.cues)
    assert files(now.masks.folder) == files(was.masks.folder)
    (run,), (saved,) = now.runs(), was.runs()
    kept = {
        n: c for n, c in files(saved).items() if name == "whole" or n[-4:] not in (".jpg", ".pdf")
    }
    assert files(run) == kept
    assert now.is_current(run, now.masks.summaries())
    code, _, errors = cuecheck("repeat", run)
    assert (code, "--trust-model" in errors) == (2, True)
    assert cuecheck("repeat", run, "--trust-model")[1].startswith("Match")
    assert cuecheck("report", run, "--out", tmp_path / "printed")[0] == 0


def test_files_are_found_by_content_though_renamed_and_never_by_name_alone(handed, tmp_path):
    project, second = open_pack(handed / "bare.cuecheck", tmp_path / "p"), handed / "second"
    heap = tmp_path / "heap"
    shutil.copytree(second / "clean", heap / "images")  # The same names, but mostly not the pixels.
    (heap / "model.pt").write_bytes(b"another model")
    found = find_inputs(project, [heap])
    assert (found.paths, found.complete) == ({}, False)
    assert "“model.pt” is not there unchanged." in found.notes
    for at, content in enumerate(files(second / "images").values()):
        (heap / f"{at}.png").write_bytes(content)
    shutil.copy(second / "model.pt", heap / "vendor's.pt")
    state = project.state.after_move(find_inputs(project, [heap]).paths)
    assert state.model == str(heap / "vendor's.pt")
    assert files(project.locate(state.data)) == files(second / "images")


def test_a_folder_that_lacks_a_few_images_is_used_and_the_lack_is_said(handed, tmp_path):
    project = open_pack(handed / "bare.cuecheck", tmp_path / "p")
    images = shutil.copytree(handed / "second/images", tmp_path / "d/renamed")
    next(images.rglob("*.png")).unlink()
    found = find_inputs(project, [tmp_path / "d"])
    assert found.paths == {project.state.data: str(images)}
    assert "Found “images”, but only 23 of its 24 files are there unchanged." in found.notes


def test_a_project_that_was_only_copied_finds_its_files_too(handed, tmp_path):
    project = Project.open(shutil.copytree(handed / "second/project", tmp_path / "copy"))
    found = find_inputs(project, [handed / "second"])
    assert (len(found.paths), found.complete) == (5, True)
    project.state = project.state.after_move(found.paths)
    assert project.is_current(project.runs()[0], project.masks.summaries())


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_damaged_pack_is_refused_or_opens_whole(handed, place, change):
    good, folder = (handed / "bare.cuecheck").read_bytes(), handed / "opened"
    at = int(place * len(good))
    damaged = good[:at] + (bytes([good[at] ^ change]) + good[at + 1 :] if change % 3 else b"")
    (handed / "bad.cuecheck").write_bytes(damaged)
    try:
        open_pack(handed / "bad.cuecheck", folder)
    except InputError as error:
        refusal = str(error)
    else:
        assert change % 3
        with zipfile.ZipFile(handed / "bare.cuecheck") as archive:
            assert files(folder) == {name: archive.read(name) for name in archive.namelist()}
        shutil.rmtree(folder)
        return
    assert "Nothing was opened" in refusal
    assert not folder.exists()


def altered(handed, to, name, content, *, listed):
    with zipfile.ZipFile(handed / "bare.cuecheck") as old, zipfile.ZipFile(to, "w") as new:
        members = {each: old.read(each) for each in old.namelist()} | {name: content}
        if listed:
            values = json.loads(members["pack.json"])
            values["files"][name] = hashlib.sha256(content).hexdigest()
            members["pack.json"] = json.dumps(values)
        for each, data in members.items():
            new.writestr(each, data)
    return to


@pytest.mark.parametrize(
    "name", ["../x", "a/../../x", "{root}/x", "..\\x", "C:/x", "masks/.. /x", ".lock", "runs/.x/y"]
)
def test_opening_never_writes_outside_its_folder(handed, cuecheck, tmp_path, name):
    pack = altered(handed, tmp_path / "p.cuecheck", name.format(root=tmp_path), b"x", listed=True)
    code, _, errors = cuecheck("unpack", pack, "--out", tmp_path / "p")
    assert (code, "would lie outside the project" in errors) == (2, True)
    assert list(tmp_path.iterdir()) == [pack]


def test_an_altered_or_newer_pack_is_refused(handed, cuecheck, tmp_path):
    for name, content, cause in (
        ("project.json", b'{"format": 1}', "cut short or damaged"),
        ("extra.txt", b"", "cut short or damaged"),
        ("pack.json", b'{"format": 2}', "newer CueCheck"),
    ):
        pack = altered(handed, tmp_path / "p.cuecheck", name, content, listed=False)
        code, _, errors = cuecheck("unpack", pack, "--out", tmp_path / "p")
        assert (code, cause in errors, (tmp_path / "p").exists()) == (2, True, False)
    assert (
        "cuecheck unpack" in cuecheck("audit", handed / "bare.cuecheck", "--out", tmp_path / "a")[2]
    )


def test_neither_packing_nor_opening_replaces_anything(handed, cuecheck, tmp_path):
    project = open_pack(handed / "whole.cuecheck", tmp_path / "p")
    (tmp_path / "mine.txt").write_text("mine")
    assert cuecheck("pack", project.folder, "--out", tmp_path / "mine.txt")[0] == 2
    assert cuecheck("unpack", handed / "bare.cuecheck", "--out", tmp_path)[0] == 2
    assert (tmp_path / "mine.txt").read_text() == "mine"
    for _ in range(2):  # An earlier pack is replaced, and an opened one can be passed on.
        assert cuecheck("pack", project.folder, "--out", tmp_path / "again.cuecheck")[0] == 0
    again = open_pack(tmp_path / "again.cuecheck", tmp_path / "q")
    assert find_inputs(again, [project.folder]).complete


def test_masks_that_lie_among_training_images_go_only_with_the_images(handed, tmp_path):
    project = open_pack(handed / "whole.cuecheck", tmp_path / "p")
    folder = shutil.copytree(handed / "second/clean", tmp_path / "train")
    project.state = project.state.changed(training_masks={"square-1": f"{folder}#1"})
    for images in (False, True):
        write_pack(project, tmp_path / "t.cuecheck", images=images, model=False)
        opened = open_pack(tmp_path / "t.cuecheck", tmp_path / str(images))
        assert bool(files(opened.folder / "inputs", "*.png")) == images
        assert str(folder) not in missing_inputs(opened)
    assert opened.state.training_masks == {"square-1": "inputs/1/train#1"}


def test_images_that_lie_among_others_are_copied_so_that_the_audit_repeats(handed, tmp_path):
    project = open_pack(handed / "bare.cuecheck", tmp_path / "p")
    archive = shutil.copytree(handed / "second/images", tmp_path / "archive/all")
    shutil.copy(next((handed / "second/Leeds/images").rglob("*.png")), archive / "ill/later.png")
    place = find_inputs(project, [archive]).paths[project.state.data]
    assert files(project.locate(place)) == files(handed / "second/images")
