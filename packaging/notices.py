"""What the installer holds of others' work: their licence notices, and a bill of materials."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import locks
from cyclonedx.model import HashAlgorithm, HashType
from cyclonedx.model.bom import Bom
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.license import DisjunctiveLicense
from cyclonedx.output.json import JsonV1Dot6
from packageurl import PackageURL

from audit_engine.models import patch_backbone
from audit_engine.version import VERSION

_NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice", re.I)
_NOT_NOTICES = (".py", ".pyi", ".docx", ".rtf")
_GPL = re.compile(r"\bA?GPL|(?<!Lesser )(?<!Library )General Public License")
_GPL_FILE = re.compile(
    rb"terms\s+of\s+the\s+GNU\s+(Affero\s+)?General\s+Public|SPDX-License-Identifier:(?!.*LGPL).*GPL"
)
_STATED_ELSEWHERE = {"namex": "Apache-2.0"}
"""Those whose metadata names no licence, as their own licence files have it."""
_PREFACE = """\
CueCheck {version} comes with the following work of others. Each part's own notices follow this
list. Where a part has none, its licence has the standard text, which is among the others'.

Where a part offers a choice of licences, it is used under the one that is not the GPL. Qt with
PySide6, svglib, and GEOS within Shapely are under the LGPL. They are unchanged, and are separate
files under program\\Lib\\site-packages, which you may replace. Their source is published by their
makers, under the versions below. NumPy and SciPy are linked with GCC's runtime library, whose
exception to the GPL lets any program use it.
"""


@dataclass(frozen=True)
class Part:
    address: PackageURL
    licence: str
    home: str = ""
    digests: tuple[str, ...] = ()
    """SHA-256 of what it was unpacked from. A library may offer several wheels."""
    texts: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.address.name} {self.address.version or ''}".strip()


def parts_of(python: Sequence[Path], site: Path) -> list[Part]:
    """List everything, from Python's unpacked packages and the installed libraries."""
    backbone = Part(
        PackageURL.from_string(f"pkg:huggingface/{patch_backbone.NAME}"),
        "Apache-2.0",
        "Meta AI",
        (patch_backbone.DIGEST,),
    )
    return [*_python_parts(python), *libraries_in(site), backbone]


def libraries_in(site: Path) -> Iterator[Part]:
    digests = {
        entry.partition("==")[0]: tuple(each.rpartition(":")[2] for each in hashes)
        for entry, *hashes in locks.locked(locks.LIBRARY_LOCK)
    }
    found = {
        re.sub(r"[-_.]+", "-", d.name).lower(): d for d in metadata.distributions(path=[str(site)])
    }
    for name, library in sorted(found.items()):
        if name != "cuecheck":
            about = library.metadata
            links = [*about.get_all("Home-page", []), *about.get_all("Project-URL", []), ""]
            yield Part(
                PackageURL("pypi", name=name, version=library.version),
                _licence_of(library) or _STATED_ELSEWHERE.get(name, ""),
                links[0].rpartition(" ")[2],
                digests[name],
                _texts([site / file for file in library.files or ()], site),
            )


def licence_faults(parts: Sequence[Part], program: Path) -> list[str]:
    """Name each part with no licence or only the GPL, and each file that says it is under it."""
    faults = [f"{part} names no licence" for part in parts if not part.licence]
    faults += [
        f"{part} is under {part.licence}"
        for part in parts
        if all(_GPL.search(choice) for choice in part.licence.split(" OR "))
    ]
    for file in sorted(program.rglob("*")):
        if file.is_file() and not _NOTICE.search(file.name) and file.name != "METADATA":
            with file.open("rb") as content:
                if _GPL_FILE.search(content.read(8192)):
                    faults.append(f"{file.relative_to(program).as_posix()} is under the GPL")
    return faults


def notices(parts: Sequence[Part]) -> str:
    listed = (f"{part!s:40} {part.licence}  {part.home}".strip() for part in parts)
    rule = "=" * 100
    texts = ("\n\n".join([f"{rule}\n{part}\n{rule}", *part.texts]) for part in parts if part.texts)
    return "\n\n".join([_PREFACE.format(version=VERSION), "\n".join(listed), *texts]) + "\n"


def bill_of_materials(parts: Sequence[Part]) -> str:
    """Return the parts as CycloneDX JSON."""
    components = [
        Component(
            name=part.address.name,
            version=part.address.version,
            type=ComponentType.MACHINE_LEARNING_MODEL
            if part.address.type == "huggingface"
            else ComponentType.LIBRARY,
            purl=part.address,
            bom_ref=str(part.address),
            licenses=[DisjunctiveLicense(name=part.licence)],
            hashes=[HashType(alg=HashAlgorithm.SHA_256, content=each) for each in part.digests],
        )
        for part in parts
    ]
    bom = Bom(components=components)
    bom.metadata.component = Component(
        name="CueCheck", version=VERSION, type=ComponentType.APPLICATION, bom_ref="cuecheck"
    )
    bom.register_dependency(bom.metadata.component, components)
    return JsonV1Dot6(bom).output_as_string(indent=1)


def _python_parts(packages: Sequence[Path]) -> Iterator[Part]:
    for package, (_, digest) in zip(packages, locks.locked(locks.PYTHON_LOCK), strict=True):
        index, about = (
            json.loads((package / f"info/{name}.json").read_bytes()) for name in ("index", "about")
        )
        address = PackageURL("conda", name=index["name"], version=index["version"])
        texts = _texts(sorted((package / "info/licenses").rglob("*")), package)
        yield Part(address, index["license"], about.get("home", ""), (digest,), texts)


def _licence_of(library: metadata.Distribution) -> str:
    """Return the licence's name, from the newest of the three fields that can hold it."""
    about = library.metadata
    classes = [c.rpartition(":: ")[2] for c in about.get_all("Classifier", []) if "License ::" in c]
    named = [each for each in about.get_all("License", []) if "\n" not in each]
    return "; ".join(about.get_all("License-Expression") or named or classes)


def _texts(files: Sequence[Path], root: Path) -> tuple[str, ...]:
    """Return each distinct notice among these files, under its name."""
    texts = {
        file.read_text("utf-8", errors="replace"): name
        for file in files
        if _NOTICE.search(name := file.relative_to(root).as_posix())
        and file.is_file()
        and file.suffix.lower() not in _NOT_NOTICES
    }
    return tuple(f"--- {name}\n\n{text.strip()}" for text, name in texts.items())
