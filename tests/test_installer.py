"""What can be checked of the installer without building it."""

import importlib
import json
import re
import shutil
import tomllib

import pytest
from packageurl import PackageURL
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.test_packaging import ROOT


@pytest.fixture
def build(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    return importlib.import_module("installer")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def test_the_locks_hold_every_dependency_by_its_hash_and_name_no_host(build):
    locks = build.locks
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    versions = dict(entry[0].split("==") for entry in locks.locked(locks.LIBRARY_LOCK))
    for text in (*project["dependencies"], *project["optional-dependencies"]["formats"]):
        wanted = Requirement(text)
        assert versions[canonicalize_name(wanted.name)] in wanted.specifier
    for lock in (locks.LIBRARY_LOCK, locks.PYTHON_LOCK):
        for _, *hashes in locks.locked(lock):
            assert hashes
            assert all(re.fullmatch(r"(--hash=sha256:)?[0-9a-f]{64}", each) for each in hashes)
        assert "://" not in lock.read_text("utf-8")


def test_every_part_of_qt_that_the_window_imports_is_kept_and_no_other(build, tmp_path):
    source = "".join(file.read_text("utf-8") for file in (ROOT / "gui").rglob("*.py"))
    used = {f"PySide6/{name}.pyd" for name in re.findall(r"PySide6\.(Qt\w+)", source)}
    kept = {*used, "torch/lib/torch_cpu.dll", "torch/testing/__init__.py", "a-1.dist-info/METADATA"}
    unused = ("PySide6/QtQml.pyd", "torch/lib/torch.lib", "reportlab/fonts/DarkGarden.sfd")
    write(site := tmp_path / build.payload.SITE, dict.fromkeys([*kept, *unused], ""))
    build.payload.leave_out_unused(tmp_path)
    assert {f.relative_to(site).as_posix() for f in site.rglob("*") if f.is_file()} == kept


@pytest.mark.parametrize(
    ("licence", "refused"),
    [
        ("GPL-3.0-or-later", True),
        ("MIT AND AGPL-3.0-only", True),
        ("GNU General Public License v2 (GPLv2)", True),
        ("", True),
        ("GNU Lesser General Public License v3 (LGPLv3)", False),
        ("LGPL-3.0-only OR GPL-2.0-only", False),
    ],
)
def test_a_part_under_the_gpl_or_no_licence_stops_the_build(build, tmp_path, licence, refused):
    part = build.notices.Part(PackageURL("pypi", name="a", version="1"), licence)
    assert bool(build.notices.licence_faults([part], tmp_path)) == refused


def test_a_file_under_the_gpl_stops_the_build(build, tmp_path):
    files = {
        "font.afm": "under the terms of the GNU General\nPublic License",
        "a.py": "# SPDX-License-Identifier: GPL-3.0-only",
        "b.py": "# SPDX-License-Identifier: LGPL-3.0-only OR GPL-3.0-only",
    }
    write(tmp_path, files)
    faults = build.notices.licence_faults([], tmp_path)
    assert faults == ["a.py is under the GPL", "font.afm is under the GPL"]


def test_a_library_gets_its_notice_and_its_line_in_the_bill(build, tmp_path):
    info = "PyYAML-6.dist-info"
    files = {
        f"{info}/METADATA": "Name: PyYAML\nVersion: 6\nLicense: MIT\n",
        f"{info}/licenses/third/TERMS": "Keep this notice.",
        f"{info}/RECORD": f"{info}/METADATA,,\n{info}/licenses/third/TERMS,,\n",
    }
    write(tmp_path, files)
    parts = list(build.notices.libraries_in(tmp_path))
    assert "Keep this notice." in build.notices.notices(parts)
    (listed,) = json.loads(build.notices.bill_of_materials(parts))["components"]
    assert (listed["purl"], listed["licenses"][0]["license"]["name"]) == (
        "pkg:pypi/pyyaml@6",
        "MIT",
    )
    assert listed["hashes"][0]["content"] in build.locks.LIBRARY_LOCK.read_text("utf-8")


@pytest.mark.skipif(not shutil.which("makensis"), reason="NSIS is not installed")
def test_the_script_compiles_without_a_warning(build, tmp_path, monkeypatch):
    write(tmp_path, dict.fromkeys(["NOTICES.txt", "sbom.cdx.json", "cuecheck.cmd"], "text"))
    build.payload.add_icon(tmp_path / "program", tmp_path)
    build.compress("makensis", tmp_path / "program", out := tmp_path / "trial.exe")
    assert out.read_bytes().startswith(b"MZ")
