import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfReader

from audit_engine import AuditResult, Comparison
from audit_engine.data.mask_origin import Origin
from audit_engine.report import cost_sentences, sentences
from audit_engine.report.comparison import comparison_sections
from audit_engine.report.pdf import render_pdf
from audit_engine.schema import (
    Estimate,
    Evidence,
    ExternalSet,
    Finding,
    LabelChanges,
    RivalSetup,
    WholeImageCue,
)
from audit_engine.schema.queries import watched_class
from audit_engine.schema.settings import criteria_of
from audit_engine.stats.metrics import performance
from audit_engine.stats.scores import ScoreReader
from benchmarks.briefs.words import OWN_WORDS
from tests.report.test_pdf import pages, picture_count
from tests.scenes import Reader, make_scene, save, save_script

STEPS = ("ablation", "probe", "report")
RELEASED = Path(__file__).parents[1] / "fixtures/release-0.4.0"


def brief(result, folder, to, **options):
    result = result.printed_as(result.settings.title, result.settings.report.changed(**options))
    (to / "report.pdf").write_bytes(render_pdf(result, folder, brief=True))
    return pages(to)


def keeps_its_limits(text):
    first, second = text
    assert len(first.split()) <= 250
    assert OWN_WORDS.findall(first + second) == []
    assert re.findall(r"\w+ \w+ \w+ \w+ \w+ \w+ safe\b", first + second) == [
        "cannot show that a model is safe"
    ]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("brief")
    scene = make_scene(root, count=240)
    scene.audit(
        save_script(root / "DermAI-2.1.pt", Reader(cue=8)),
        trust_model=True,
        steps=STEPS,
        settings={"min_sensitivity": 0.7, "min_specificity": 0.6},
        out=root / "out",
    )
    return root / "out"


def test_both_kinds_of_error_are_counts_if_either_diagnosis_has_few_cases(out):
    figures = AuditResult.load(out).baseline
    rare = figures.changed(confusion=((1800, 200), (38, 51)), images=2089)
    assert [
        errors(rare, 1).with_unit
        for errors in (cost_sentences.missed, cost_sentences.falsely_alarmed)
    ] == [
        "38 of 89",
        "200 of 2,000",
    ]


def test_page_2_says_how_many_images_a_cue_was_on_and_who_checked_them(out, tmp_path):
    result = AuditResult.load(out)
    cue = result.cues[0].changed(marked=34, free=200, proposed=144)
    _, second = brief(result.changed(cues=(cue,)), out, tmp_path)
    assert "On 34 of 234 images. A person looked at 90 images" in second


def test_the_brief_opens_the_report_and_has_the_figures_of_the_json(out, cuecheck, tmp_path):
    assert cuecheck("report", out, "--out", tmp_path, "--brief")[0] == 0
    first, second = pages(tmp_path)
    keeps_its_limits([first, second])
    assert [page.rpartition("Page")[0] for page in pages(out)[:2]] == [
        page.rpartition("Page")[0] for page in (first, second)
    ]
    saved = json.loads((out / "audit.json").read_bytes())
    (cue,) = saved["cues"]
    missed, alarms = (
        [
            round(100 * cue[side]["confusion"][row][1 - row] / 120)
            for side in ("as_given", "without_cue")
        ]
        for row in (1, 0)
    )
    assert missed[1] > missed[0] + 20
    assert f"DermAI-2.1 (file checksum {saved['model']['sha256'][:8]})" in first
    assert "240 images: 120 well and 120 ill" in first
    assert f"it misses {missed[1]} of 100 ill cases instead of {missed[0]}." in first
    for before, after in (missed, alarms):
        assert f"Unchanged {before} per 100 “square” removed {after} per 100" in first
        assert f"{after} per 100 instead of {before}" in second
    assert f"causes {round(100 * cue['false_alarms']['value'])} more false alarms" in first
    rate = saved["criteria"][0]["figure"]
    assert rate == cue["without_cue"]["sensitivity"]
    assert f"Not met {100 * rate['value']:.1f}% ({100 * rate['low']:.1f} to" in second
    assert "Criteria: 2 not met, 1 met (page 2)." in first
    assert picture_count(PdfReader(tmp_path / "report.pdf")) == 2
    assert len(pages(out)) <= 8


def test_the_names_are_given_at_the_audit_or_at_the_printing(scene, cuecheck, tmp_path):
    model = save_script(tmp_path / "m.pt", Reader())
    (tmp_path / "card.json").write_text(
        '{"classes": ["well", "ill"], "input": {"size": [48, 48], "mean": 0, "std": 1}}'
    )
    inputs = ["--model", model, "--trust-model", "--data", scene.images, "--only", "report"]
    names = ["--model-name", "<b>Acme</b> 3.0", "--data-name", "Łódź clinic"]
    assert cuecheck("audit", *inputs, *names, "--out", tmp_path / "a")[0] == 0
    assert "<b>Acme</b> 3.0 (file checksum" in pages(tmp_path / "a")[0]
    cuecheck("report", tmp_path / "a", "--model-name", "Acme 3.1", "--out", tmp_path / "b")
    assert "Acme 3.1 (file" in pages(tmp_path / "b")[0]
    assert "Tested on Łódź clinic, 120 images" in pages(tmp_path / "b")[0]
    keeps_its_limits(pages(tmp_path / "b")[:2])
    code, _, errors = cuecheck("audit", *inputs, "--min-sensitivity", "90", "--out", tmp_path / "c")
    assert (code, "such as 0.9" in errors) == (2, True)


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (Reader(disc=0.2, cue=8), "Keeping “square” out of the frame is no remedy"),
        (Reader(cue=2.5), "keep “square” out of the frame"),
        (Reader(), "Nothing need be done about “square”"),
    ],
)
def test_what_to_do_follows_from_the_result(scene, tmp_path, model, advice):
    scene.audit(model, steps=STEPS, out=tmp_path)
    keeps_its_limits(pages(tmp_path)[:2])
    assert advice in pages(tmp_path)[0]
    assert ("A typical case" in pages(tmp_path)[0]) == advice.startswith("Nothing")


@pytest.mark.parametrize("confirmed", [0, 8])
def test_a_lead_is_called_one_and_its_picture_is_of_a_confirmed_mask(scene, tmp_path, confirmed):
    marked = [name for name, has in zip(scene.names, scene.has_cue, strict=True) if has]
    for name in scene.names:
        origin = Origin() if name in marked[:confirmed] else Origin("proposed", 0.9)
        (tmp_path / "masks" / name).parent.mkdir(parents=True, exist_ok=True)
        mask = np.asarray(Image.open(scene.masks / name))
        (tmp_path / "masks" / name).write_bytes(origin.stamped(mask))
    given = {"cues": {"square": tmp_path / "masks"}, "out": tmp_path / "out"}
    result = scene.audit(Reader(cue=8), steps=STEPS, **given)
    first, _ = brief(result, tmp_path / "out", tmp_path, file_names=True)
    assert "Only a lead: the model seems to rely on “square”" in first
    assert "Confirm the lead" in first
    shown = [name for name in scene.names if name in first.replace(" ", "")]
    assert (len(shown), "No picture is shown" in first) == (bool(confirmed), not confirmed)
    assert set(shown) <= set(marked[:confirmed])


def test_images_that_are_said_to_have_trained_the_model_meet_no_criterion(scene, tmp_path):
    cues = {"square": scene.masks, "hair": save(tmp_path / "none.png", np.zeros((48, 48), bool))}
    result = scene.audit(Reader(), cues=cues, settings={"min_sensitivity": 0.6})
    first, second = brief(result, tmp_path, tmp_path)
    assert "Not tested “hair”; other features of the images" in first
    assert "Met " in second
    first, second = brief(result, tmp_path, tmp_path, used_in_training="partly")
    assert "trained the model, so the figures flatter it" in first
    assert ("Met " in second, "but some of these images trained it" in second) == (False, True)


def test_among_many_classes_the_answer_follows_one_that_changes():
    def figures(*right):
        scores = np.log(np.eye(3) * 0.7 + 0.1)
        labels = np.repeat(np.arange(3), 10)
        answers = np.where(np.tile(np.arange(10), 3) < np.repeat(right, 10), labels, 2)
        return performance(
            "", scores[answers], labels, np.arange(30), classes="abc", reader=ScoreReader()
        )

    assert watched_class(figures(10, 4, 10), figures(10, 9, 10)) == 1
    assert watched_class(figures(10, 4, 10), figures(8, 9, 10)) == 0


def test_a_withheld_case_gives_way_to_the_next(out, tmp_path):
    result = AuditResult.load(out)
    one, other = (each.image for each in result.cues[0].illustrations)
    first, _ = brief(result, out, tmp_path, hidden_pictures=(one,), file_names=True)
    assert other in first.replace(" ", "")
    brief(result, out, tmp_path, hidden_pictures=(one, other))
    assert picture_count(PdfReader(tmp_path / "report.pdf")) == 0


def test_each_criterion_says_whether_it_came_first(out, tmp_path):
    result = AuditResult.load(out)
    assert brief(result, out, tmp_path)[1].count("Not recorded") == 3
    first = criteria_of(result.settings).changed(specificity=0.9, intended_use="Triage")
    second = brief(result.changed(first_criteria=first), out, tmp_path, intended_use="Triage")[1]
    assert re.findall(r"Yes|No, afterwards", second) == ["Yes", "Yes", "No, afterwards", "Yes"]


NAMES = st.lists(st.sampled_from(["a", "of", "lesion", "W" * 20]), min_size=1, max_size=30).map(
    " ".join
)


@settings(max_examples=8, phases=[Phase.explicit, Phase.generate])
@example(cue="a b c d e", label="f g h i j", typed="k " * 20, cues=12, lead=True)
@example(cue="a b c d", label="f g h i j", typed="k " * 20, cues=1, lead=False)
@given(cue=NAMES, label=NAMES, typed=NAMES, cues=st.integers(1, 12), lead=st.booleans())
def test_long_names_and_many_cues_keep_to_the_limits(out, cue, label, typed, cues, lead):
    text = (out / "audit.json").read_text("utf-8").replace('"ill"', json.dumps(label))
    result = AuditResult.model_validate_json(text)
    copies = (
        result.cues[0].changed(name=f"{cue} {at}", confirmatory=not lead) for at in range(cues)
    )
    evidence = {name: getattr(result.cues[0], name) for name in Evidence.model_fields}
    result = result.changed(
        cues=tuple(copies),
        synthetic=True,
        whole_image=tuple(WholeImageCue(**evidence, name=name) for name in ("noise", "colour")),
        label_changes=LabelChanges(corrected=1, excluded=1),
        findings=(Finding(code="classes_swapped", subject="", text=""),),
    )
    result = result.printed_as(typed, result.settings.report)
    fields = dict.fromkeys(("model_name", "data_name", "auditor", "notes", "intended_use"), typed)
    keeps_its_limits(brief(result, out, out.parent, **fields))


@pytest.mark.parametrize("folder", ["project/runs/0001_2026-12-26", "export-audit", "deep-audit"])
def test_an_audit_of_0_4_prints_in_the_new_form(cuecheck, tmp_path, folder):
    assert cuecheck("report", RELEASED / folder, "--out", tmp_path)[0] == 0
    text = pages(tmp_path)
    keeps_its_limits(text[:2])
    model = json.loads((RELEASED / folder / "inputs.json").read_bytes())["model"]["path"]
    name = "Not named" if folder == "export-audit" else f"{Path(model).stem} (file checksum"
    assert f"Model and version {name}" in text[0]
    assert "ROC curve for" in " ".join(text)
    assert len(text) <= 8


def test_one_cue_keeps_to_eight_pages_though_much_else_was_found(out, tmp_path):
    def count(**changes):
        (tmp_path / "report.pdf").write_bytes(render_pdf(result.changed(**changes), out))
        return len(pages(tmp_path))

    result = AuditResult.load(out)
    sites = (ExternalSet(**dict(result.baseline), name=f"Site {n}", gap=None) for n in range(12))
    notes = (Finding(code="one_split", subject="", text="A note. " * 25) for _ in range(48))
    result = result.changed(external=tuple(sites), findings=tuple(notes))
    # A second, harmless cue adds one line, and leaves the annex at full size.
    harmless = result.cues[0].changed(name="hair", answer="small_at_most")
    assert count() <= 8 < count(cues=(*result.cues, harmless))


def test_page_2_says_whether_a_guessed_set_ups_rivals_showed_a_shortcut(out, tmp_path):
    result, said = AuditResult.load(out), []
    guessed = Finding(code="setup_guessed", subject="model", text="")
    for answer in ("small_at_most", "shortcut"):
        rival = RivalSetup(input=result.model.card.input, answer=answer, at_most=0.01)
        cue = result.cues[0].changed(answer="small_at_most", verdict="no_reliance", rivals=(rival,))
        _, second = brief(result.changed(cues=(cue,), findings=(guessed,)), out, tmp_path)
        said.append("The next likeliest ways showed no shortcut either." in second)
    assert said == [True, False]


def test_a_cue_that_gives_the_label_away_is_quoted_by_the_probe_that_shows_it(out):
    cue = AuditResult.load(out).cues[0]
    presence = cue.cue_only.presence.changed(clearest_auc=0.62)
    probe = cue.cue_only.changed(clearest_auc=0.58, presence=presence, shape=None)
    text = sentences.gives_away(cue.changed(cue_only=probe))
    assert "though weakly: a simple classifier shown only the painted mask" in text
    assert "AUC of 0.620" in text


def test_a_comparison_gives_each_models_accuracy_with_duplicates_counted_once():
    comparison = Comparison.load(RELEASED / "project/comparisons/0001_2026-12-26")
    once = Estimate(value=0.75, low=0.6, high=0.9)
    models = tuple(each.changed(without_duplicates=once) for each in comparison.models)
    summary = comparison_sections(comparison.changed(models=models))[0]
    lines = [line for block in summary.blocks for line in getattr(block, "lines", ())]
    before = f"{comparison.models[0].accuracy.value:.1%}"
    assert any(f"accuracy from {before} to 75.0% for “a” and" in line for line in lines)
