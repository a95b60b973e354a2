import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from pypdf import PdfReader

from audit_engine import AuditResult, Settings, audit
from audit_engine.analyses.pictures import displayed
from audit_engine.cues.text import possible_names, read_lines
from audit_engine.demo.skin import draw_lesion, draw_ruler, stamped
from audit_engine.report.brief import brief_sections
from audit_engine.report.pdf import render_pdf
from tests.scenes import Reader, card, make_scene, save


def texts(pdf):
    pictures = [each.image for page in PdfReader(pdf).pages for each in page.images]
    return [[line.says for line in read_lines(np.asarray(p)) if line.score > 0.5] for p in pictures]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("names")
    scene = make_scene(root, count=24)
    for name in scene.names:
        image = Image.open(scene.images / name).resize((288, 288))
        draw, font = ImageDraw.Draw(image), ImageFont.load_default(16)
        draw.text((60, 62), "OKONKWO, IFEOMA", "white", font)
        draw.text((100, 205), "SUPINE", "white", font)
        save(scene.images / name, np.asarray(image))
    settings = Settings(steps=("ablation", "attribution", "report"), attribution=("occlusion",))
    given = {"data": scene.images, "card": card(), "cues": {"square": scene.masks}}
    audit(model=Reader(cue=8), **given, settings=settings, out=root / "out")
    return root / "out"


def test_names_are_covered_in_every_picture_and_standard_terms_are_not(out):
    read = texts(out / "report.pdf")
    assert len(read) == 8
    assert [says for each in read for says in each if says.startswith("#")] == []
    assert read[0] == ["SUPINE"]


def test_the_cover_can_be_lifted_and_the_user_is_told_that_it_can_miss(out, cuecheck, tmp_path):
    assert "can miss some" in cuecheck("report", out, "--brief", "--out", tmp_path / "a")[2]
    errors = cuecheck("report", out, "--brief", "--no-cover-text", "--out", tmp_path / "b")[2]
    assert "is not covered" in errors
    assert all(any(s.startswith("#") for s in each) for each in texts(tmp_path / "b/report.pdf"))


def test_an_older_audit_has_its_names_covered_when_printed(out, cuecheck, tmp_path):
    old = shutil.copytree(out, tmp_path / "old")
    values = json.loads((old / "audit.json").read_bytes())
    del values["text_boxes"]
    (old / "audit.json").write_text(json.dumps(values))
    assert texts(io.BytesIO(render_pdf(AuditResult.load(old), old))) == []  # Never unsearched.
    assert cuecheck("report", old, "--brief", "--out", tmp_path)[0] == 0
    assert texts(tmp_path / "report.pdf") == [["SUPINE"], ["SUPINE"]]


def test_missing_pictures_are_warned_of_and_a_damaged_one_is_named(out, cuecheck, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy")
    picture = copy / AuditResult.load(copy).cues[0].illustrations[0].before
    picture.write_bytes(picture.read_bytes()[:900])
    code, _, errors = cuecheck("report", copy, "--out", tmp_path / "a")
    assert (code, f"{picture.name} is damaged" in errors) == (2, True)
    shutil.rmtree(copy / "pictures")
    code, _, errors = cuecheck("report", copy, "--out", tmp_path / "a")
    assert (code, "so the PDF lacks them" in errors) == (0, True)


def test_a_ruler_is_not_taken_for_a_name():
    random = np.random.default_rng(0)
    for _ in range(3):
        skin = draw_lesion(random, 0.5, (150, 200)).pixels
        opacity = draw_ruler(random, (150, 200))[0]
        assert (
            possible_names(displayed(stamped(skin, opacity, (28, 24, 30)), opacity > 0), 1.5) == []
        )


def test_page_one_passes_over_a_case_that_is_mostly_covered(out):
    result = AuditResult.load(out)
    first, second = result.cues[0].illustrations
    covered = result.changed(text_boxes={**result.text_boxes, first.before: ((0, 0.5, 1, 1),)})
    shown = [repr(brief_sections(each)[0]) for each in (result, covered)]
    assert [(first.before in page, second.before in page) for page in shown] == [
        (True, False),
        (False, True),
    ]
