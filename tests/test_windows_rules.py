"""Windows' rules for names, times and streams. These tests run on every system."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from audit_engine import InputError
from audit_engine.base import files
from audit_engine.base.process import use_own_temporary_folder
from audit_engine.project import pack
from audit_engine.project.project import Project
from audit_engine.schema.provenance import MANIFEST_FILE, files_changed_since
from tests.scenes import Reader, make_scene, save_script

FORBIDDEN = ("scan 10:30.png", "a/aux.jpg.png", "NUL", "a./b", "a /b", "who?.png", "com1 .txt")


def test_the_names_that_windows_forbids_are_known():
    allowed = ("auxiliary.png", "a/com10.png", "José 検査/1.2.840.dcm", "a/left aux.png")
    assert [name for name in (*FORBIDDEN, *allowed) if files.suits_windows(name)] == list(allowed)


def packed(tmp_path, *names):
    project = Project.create(tmp_path / "project")
    contents = {"project.json": project.state.as_json(), **dict.fromkeys(names, b"mask")}
    pack._write(contents, {}, tmp_path / "sent.cuecheck", pack.SILENT)
    return tmp_path / "sent.cuecheck"


def test_a_pack_with_such_a_name_is_refused_there_and_leaves_nothing(tmp_path, monkeypatch):
    sent = packed(tmp_path, f"masks/a/{FORBIDDEN[0]}")
    monkeypatch.setattr(pack, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(InputError, match=r"Windows does not allow.*scan 10:30.*rename"):
        pack.open_pack(sent, tmp_path / "opened")
    assert not (tmp_path / "opened").exists()


def test_names_that_differ_only_in_case_never_become_one_file(tmp_path):
    sent = packed(tmp_path, "masks/a/scan.png", "masks/a/SCAN.png")
    if (tmp_path / "PROJECT").exists():
        with pytest.raises(InputError, match="capital and small letters"):
            pack.open_pack(sent, tmp_path / "opened")
    else:
        opened = pack.open_pack(sent, tmp_path / "opened")
        assert len(list(opened.masks.folder.glob("a/*"))) == 2


@pytest.mark.skipif(os.name == "nt", reason="a link, which stands in for a drive, needs rights")
def test_an_input_in_a_project_on_a_mapped_drive_is_stored_as_inside_it(tmp_path):
    project = Project.create(tmp_path / "server" / "project")
    (tmp_path / "drive").symlink_to(tmp_path / "server")
    assert project.stored(tmp_path / "drive" / "project" / "images") == "images"
    assert project.stored(tmp_path / "drive" / "images") == str(tmp_path / "drive" / "images")


def test_an_older_file_copied_over_an_input_is_noticed(tmp_path):
    scene, out = make_scene(tmp_path / "scene", count=6), tmp_path / "out"
    scene.audit(save_script(tmp_path / "m.pt", Reader()), steps=(), trust_model=True, out=out)
    os.utime(out / MANIFEST_FILE, (4e9, 4e9))  # As on Windows, no input's time is now later.
    first, second = (scene.images / name for name in scene.names[:2])
    os.utime(first, (1e9, 1e9))
    assert not files_changed_since(out)
    first.write_bytes(second.read_bytes())
    assert files_changed_since(out)


def test_a_file_that_a_scanner_holds_for_a_moment_is_still_removed(tmp_path, monkeypatch):
    refusals, unlink = [PermissionError()] * 2, os.unlink

    def held(path):
        if refusals:
            raise refusals.pop()
        unlink(path)

    (file := tmp_path / "mask.png").touch()
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", held)
        files.remove(file)
    assert (file.exists(), refusals) == (False, [])


def test_temporary_files_that_could_not_be_deleted_go_after_a_day(home, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", None)
    use_own_temporary_folder()
    old, new = Path(tempfile.mkdtemp()), Path(tempfile.mkdtemp())
    os.utime(old, (1e9, 1e9))
    use_own_temporary_folder()
    assert list(home.glob("temporary/*")) == [new]


def test_with_no_standard_streams_a_library_can_still_draw_its_progress():
    code = """
import sys
sys.stdin = sys.stdout = sys.stderr = None
from audit_engine.base.process import prepare_process
from tqdm import tqdm
prepare_process()
sys.exit(sum(tqdm([3, 4], "検査")))
"""
    assert subprocess.run([sys.executable, "-c", code], input=code.encode()).returncode == 7
