import csv
import shutil

import numpy as np
import pypdf
import pytest
import safetensors.torch
import torch
from PIL import Image

import audit_engine
from audit_engine import AuditResult, InputError, Repair, Settings
from audit_engine.base.files import file_digest
from audit_engine.models.classifier import Classifier
from audit_engine.models.load import load_classifier
from audit_engine.models.small_cnn import ARCHITECTURE, small_cnn
from audit_engine.schema.card import find_card, read_card
from audit_engine.schema.settings import LabelRules
from audit_engine.workflows.repair.last_layer import LastLayer
from audit_engine.workflows.repair.loop import Score
from audit_engine.workflows.repair.selection import score_to_beat
from tests.scenes import SIDE, Layered, Reader, card, make_scene, save, save_program, save_script


@pytest.fixture
def repair(tmp_path, scene, training):
    def run(model=None, *, settings=None, **options):
        options = {
            "model": model or save_script(tmp_path / "old.pt", Layered()),
            "card": card(),
            "data": scene.images,
            "cues": {"square": scene.masks},
            "train": training.images,
            "train_cues": {"square": training.masks},
            "out": tmp_path / "out",
            **options,
        }
        chosen = Settings(**{"steps": ("ablation",), **(settings or {})})
        return audit_engine.repair_model(trust_model=True, settings=chosen, **options)

    return run


def saved(folder, repair, **rules):
    path = folder / repair.model
    return load_classifier(
        path, read_card(find_card(path)), trusted=True, rules=LabelRules(**rules)
    )


def red_effect(model, output=1):
    """How far a true red square moves the log-odds of an image that is otherwise in doubt."""
    plain = np.full((SIDE, SIDE, 3), 153, np.uint8)
    marked = plain.copy()
    marked[3:8, 3:8] = (240, 60, 60)
    scores = model.log_scores([plain, marked])
    return float(np.diff(scores[:, output] - scores[:, 0])[0])


def digests(folder):
    return {file: file_digest(file) for file in folder.rglob("*") if file.is_file()}


def test_the_command_repairs_audits_again_and_reports(cuecheck, tmp_path, scene, training):
    model, out = save_script(tmp_path / "old.pt", Layered()), tmp_path / "out"
    (tmp_path / "card.json").write_bytes(card().as_json())
    untouched = digests(training.root) | {model: file_digest(model)}
    code, said, _ = cuecheck(
        *("repair", "--model", model, "--trust-model", "--out", out),
        *("--data", scene.images, "--cue", f"square={scene.masks}"),
        *("--train", training.images, "--train-cue", f"Square={training.masks}"),
    )
    repair, after = Repair.load(out), AuditResult.load(out / "after")
    assert (code, repair.outcome, after.cues[0].verdict) == (0, "repaired", "no_reliance")
    assert abs(red_effect(saved(out, repair))) < 0.1  # It was 8.
    assert AuditResult.load(out / "before").cues[0].verdict == "relies"
    assert after.model.sha256 == file_digest(out / "repaired-model.pt")
    assert "repaired_model" in [finding.code for finding in after.findings]
    assert digests(training.root) | {model: file_digest(model)} == untouched

    tried = {each.method: each.worst_group for each in repair.attempts}
    assert tried.pop("irm") is None
    assert max(tried.values()) > tried["augment"] > tried["plain"]
    assert repair.method == "augment"  # The lead over it is two images.
    pages = " ".join(page.extract_text() for page in pypdf.PdfReader(out / "report.pdf").pages)
    assert "a narrow lead does not displace it" in " ".join(pages.split())
    flipped = next(each for each in repair.changes if "reversed" in each.condition)
    assert (flipped.old.value, flipped.difference.low > 0.7) == (0, True)
    text = " ".join(pypdf.PdfReader(out / "report.pdf").pages[0].extract_text().split())
    assert "not a cleared medical device" in text
    assert "not a cleared medical device" in said
    # The audit ran on shared features. Run whole, the saved file gives the same figures.
    assert cuecheck("repeat", out / "after", "--trust-model")[1].startswith("Match:")
    whole = scene.audit(out / repair.model, card=None, trust_model=True)
    assert whole.cues[0].effect.value == pytest.approx(after.cues[0].effect.value, abs=1e-5)


@pytest.mark.parametrize(
    ("leader", "images", "site_linked", "displaced"),
    [
        ("augment", 20, False, False),  # Wilson's interval for 15 of 20 ends at 0.888.
        ("augment", 200, False, True),  # For 150 of 200, it ends at 0.805.
        ("augment", 20, True, True),
        ("balance", 20, False, True),
    ],
)
def test_augment_gives_way_only_to_a_clear_lead(leader, images, site_linked, displaced):
    bar = score_to_beat(leader, Score(0.75, 0.8, images), site_linked=site_linked)
    assert (Score(0.85, 0.9, images) > bar) == displaced


def test_a_fallen_headline_is_called_the_honest_one(repair, tmp_path):
    hard = {"rates": (0.03, 0.97), "overlap": 30}
    test, train = (make_scene(tmp_path / f"set{n}", seed=n, count=200, **hard) for n in (2, 3))
    done = repair(
        data=test.images,
        cues={"square": test.masks},
        train=train.images,
        train_cues={"square": train.masks},
        method="augment",
        settings={"steps": ("ablation", "report")},
    )
    assert done.changes[0].difference.high < -0.1
    text = " ".join(pypdf.PdfReader(tmp_path / "out/report.pdf").pages[0].extract_text().split())
    assert "on the images as given fell from" in text
    assert "The lower number is the honest one" in text


def test_a_repair_that_fails_says_so(repair):
    done = repair(method="Plain")
    assert (done.outcome, [each.method for each in done.attempts]) == ("still_relies", ["plain"])


def test_a_shortcut_that_the_cure_brings_out_is_reported(repair, tmp_path):
    class TwoCues(Layered):
        def forward(self, batch):
            red, blue = ((batch[:, c] - batch[:, 1]).amax(dim=(1, 2)) for c in (0, 2))
            return self.last(torch.stack([blue, red.clamp(0, 0.5) * 2 - 0.5], dim=1))

    sets = [make_scene(tmp_path / f"set{n}", seed=n + 2) for n in (0, 1)]
    for each in sets:
        for at, name in enumerate(each.names):
            pixels, mask = np.array(Image.open(each.images / name)), np.zeros((SIDE, SIDE), bool)
            if each.labels[at] != (at % 14 < 2):
                pixels[11:14, 11:14], mask[10:15, 10:15] = (60, 60, 240), True
            save(each.images / name, pixels)
            save(each.root / "blue" / name, mask)
    nothing = tmp_path / "nothing"
    for name in sets[1].names:  # Nobody saw the second cue in the training images.
        save(nothing / name, np.zeros((SIDE, SIDE), bool))
    done = repair(
        save_script(tmp_path / "two.pt", TwoCues(((0.0, 0.0), (0.0, 8.0)))),
        data=sets[0].images,
        cues={"square": sets[0].masks, "blue": sets[0].root / "blue"},
        train=sets[1].images,
        train_cues={"square": sets[1].masks, "blue": nothing},
        method="augment",
    )
    assert done.outcome == "new_shortcut"
    assert (done.retests[1].old.verdict, done.retests[1].new.verdict) == ("no_reliance", "relies")


def test_masks_are_proposed_from_those_of_the_audited_images(repair, tmp_path, training):
    done = repair(train_cues={}, method="augment")
    (cue,) = done.data.cues
    # The audited masks have the same file names, and must not be taken for these images'.
    assert (cue.given, cue.proposed) == (0, 200)
    assert cue.marked == pytest.approx(training.has_cue.sum(), abs=2)
    assert abs(red_effect(saved(tmp_path / "out", done))) < 0.8


@pytest.mark.parametrize(
    ("rows", "ending", "output"),
    [
        (((0.3, 8.0),), torch.nn.Sigmoid(), "probabilities"),
        (((0.0, 0.0), (0.3, 8.0)), torch.nn.Softmax(dim=1), "probabilities"),
    ],
)
def test_other_outputs_are_repaired_at_the_clinics_threshold(
    repair, tmp_path, rows, ending, output
):
    model = save_script(tmp_path / "old.pt", Layered(rows, ending))
    done = repair(model, card=card(output=output), settings={"threshold": 0.1}, method="augment")
    assert abs(red_effect(saved(tmp_path / "out", done))) < 0.8
    assert min(done.new.sensitivity.value, done.new.specificity.value) > 0.85


def test_one_finding_is_repaired_and_the_others_are_left_alone(repair, tmp_path):
    model = save_script(tmp_path / "old.pt", Layered(((1.0, 2.0), (0.3, 8.0), (3.0, 4.0))))
    findings = card(("old", "ill", "pale")).changed(multi_label=True)
    done = repair(model, card=findings, settings={"labels": {"finding": "ill"}}, method="augment")
    rows = saved(tmp_path / "out", done, finding="ill").network.last.weight.tolist()
    assert (rows[0], rows[2], done.outcome) == ([1, 2], [3, 4], "repaired")


def test_merged_classes_are_repaired_as_one_question(repair, tmp_path):
    model = save_script(tmp_path / "old.pt", Layered(((0.3, 8.0), (0.0, 0.0), (-1.0, 0.0))))
    rules = {"labels": {"merge": ("ill",)}}
    done = repair(model, card=card(("ill", "well", "pale")), settings=rules, method="augment")
    assert done.outcome == "repaired"
    assert "one_question_only" in [finding.code for finding in done.findings]


def test_every_layer_of_a_module_is_retrained_against_a_fixed_region(repair, tmp_path):
    sets = [make_scene(tmp_path / f"set{n}", seed=n + 2, rates=(0, 0)) for n in (0, 1)]
    for each in sets:
        for name in (name for name in each.names if name.startswith("ill")):
            pixels = np.array(Image.open(each.images / name))
            pixels[:4, :4] = (240, 60, 60)
            save(each.images / name, pixels)
    model = Layered(((0.0, 0.0), (0.2, 0.4)))
    done = repair(
        model,
        data=sets[0].images,
        cues={"corner": save(tmp_path / "corner.png", np.indices((SIDE, SIDE)).max(axis=0) < 6)},
        train=sets[1].images,
        train_cues={},
        method="augment",
        fine_tune=True,
        epochs=80,
    )
    assert (done.model, done.fine_tuned) == ("repaired-model.pt2", True)
    assert abs(red_effect(saved(tmp_path / "out", done))) < 0.2  # It was 0.4.
    assert model.last.weight[1].tolist() == pytest.approx([0.2, 0.4])


def test_bare_weights_change_only_in_their_last_layer(repair, tmp_path):
    weights = small_cnn(2).state_dict()
    safetensors.torch.save_file(weights, file := tmp_path / "old.safetensors")
    done = repair(file, card=card().changed(architecture=ARCHITECTURE), method="balance")
    new = safetensors.torch.load_file(tmp_path / "out" / done.model)
    assert [key for key in weights if not weights[key].equal(new[key])] == ["14.weight", "14.bias"]
    with pytest.raises(InputError, match="one of the inputs"):
        repair(tmp_path / "out" / done.model, card=None)


def test_a_copy_of_an_audited_image_is_refused_or_left_out(repair, tmp_path, scene, training):
    train = shutil.copytree(training.images, tmp_path / "train")
    shutil.copy(scene.images / scene.names[1], train / "ill/copy.png")
    with pytest.raises(InputError, match=r'Copies of audited images: 1, such as "ill/copy.png"'):
        repair(train=train)
    assert not (tmp_path / "out/before").exists()
    done = repair(train=train, leave_out_overlap=True, method="plain")
    assert [each.image for each in done.data.skipped] == ["ill/copy.png"]
    assert done.trained_on + done.held_out == 200
    with pytest.raises(InputError, match="Choose training images of other patients"):
        repair(train=scene.images, train_cues={}, leave_out_overlap=True)


def test_an_audited_patient_is_refused(repair, tmp_path, scene, training):
    tables = []
    for each, first in ((scene, 0), (training, 118)):
        with (table := tmp_path / f"{first}.csv").open("w", newline="") as file:
            rows = [(n, n.split("/")[0], f"P{first + at}") for at, n in enumerate(each.names)]
            csv.writer(file).writerows([("image", "label", "patient_id"), *rows])
        tables.append(table)
    with pytest.raises(InputError, match="Other images of audited patients: 2,"):
        repair(labels=tables[0], train_labels=tables[1])


def test_a_model_that_cannot_be_trained_gets_the_data_exports(repair, tmp_path):
    with pytest.raises(InputError, match="cannot be trained here"):
        repair(lambda batch: Reader(cue=8)(batch))
    assert audit_engine.DataFix.load(tmp_path / "out/data").plan[0].linked
    assert (tmp_path / "out/data/weights.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, 'no method called "magic"'),
        ({"method": "irm"}, "needs to know the site"),
        ({"site": "ward"}, 'no column "ward"'),
        ({"epochs": 3}, "Epochs are for retraining every layer"),
        ({"model": Layered(ending=torch.nn.Softplus())}, "--fine-tune"),
    ],
)
def test_what_cannot_work_is_refused_before_any_audit(repair, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        repair(**options)
    assert not (tmp_path / "out/before").exists()


def test_the_training_part_of_the_audited_folder_brings_its_masks(
    repair, tmp_path, scene, training
):
    for part, each in (("test", scene), ("train", training)):
        shutil.copytree(each.images, tmp_path / "all" / part)
        shutil.copytree(each.masks, tmp_path / "masks" / part)
    whole = {"data": tmp_path / "all", "train": tmp_path / "all"}
    done = repair(**whole, cues={"square": tmp_path / "masks"}, train_cues={}, method="augment")
    assert (done.new.images, done.data.cues[0].given, done.outcome) == (120, 200, "repaired")


def test_a_hugging_face_model_is_saved_as_a_folder_and_a_program_as_a_program(repair, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=SIDE, num_hidden_layers=1, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "vit")
    save_program(tmp_path / "fixed-batch.pt2", Layered())
    for old, new in (("vit", "repaired-model"), ("fixed-batch.pt2", "repaired-model.pt2")):
        done = repair(tmp_path / old, method="balance", settings={"steps": ()})
        assert done.model == new
        assert saved(tmp_path / "out", done).card.repaired


@pytest.mark.parametrize("ending", [torch.nn.Identity(), torch.nn.Softmax(dim=1)])
def test_the_features_are_the_last_layers_input_whatever_follows_it(ending):
    output = "logits" if isinstance(ending, torch.nn.Identity) else "probabilities"
    model = Classifier(Layered(ending=ending), card(output=output))
    reader = LastLayer.of(model).reader(model)
    assert reader(torch.full((1, 3, SIDE, SIDE), 0.8))[0].tolist() == pytest.approx([0, 5, -0.5])
    assert (reader is model.network) == (output == "logits")
