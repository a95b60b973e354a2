import numpy as np
import pytest
import torch

import audit_engine
from audit_engine import InputError
from audit_engine.schema.predictions import read_predictions
from tests.scenes import Reader, card, make_scene

CLASSES = ("a", "b", "c")
WEIGHTS = torch.tensor([-1.0, 0.2, 1.0])


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return make_scene(tmp_path_factory.mktemp("three"), count=30, rates=(0, 0, 0), classes=CLASSES)


def logits(batch):
    return (batch[:, 1, 20:28, 20:28].mean(dim=(1, 2))[:, None] - 0.68) * 20 * WEIGHTS


def rows_of(scene, model, out, rules, **options):
    result = scene.audit(model, steps=(), settings={"labels": rules}, out=out, **options)
    return result, list(read_predictions(out))


def test_with_no_card_the_scaling_output_and_class_order_are_found_and_called_a_guess(scene):
    class Raw(Reader):
        def forward(self, batch):
            return super().forward(batch.view(-1, 3, 48, 48) / 255).softmax(1)

    with pytest.raises(InputError, match=r"(?s)no model card.*from 0 to 255.*--accept-guess"):
        scene.audit(Raw(), card=None, steps=())
    result = scene.audit(Raw(), card=None, steps=(), accept_guess=True)
    found = result.model.card
    assert (found.classes, found.output, found.input.size) == (
        ("well", "ill"),
        "probabilities",
        (48, 48),
    )
    assert found.input.std == pytest.approx([1 / 255])
    assert result.baseline.confusion == scene.audit(Reader(), steps=()).baseline.confusion
    assert "setup_guessed" in [finding.code for finding in result.findings]


def test_labels_are_mapped_or_left_out_and_the_report_says_so(three, tmp_path):
    with pytest.raises(InputError, match="--map"):
        three.audit(Reader(), card=card())
    rules = {"class_map": {"A": "well", "c": "ILL", "b": ""}}
    result, rows = rows_of(three, Reader(), tmp_path, rules, card=card())
    assert {(row.image[0], row.label) for row in rows} == {("a", "well"), ("c", "ill")}
    assert len(result.skipped) == 10
    assert "“a” as “well”" in next(f.text for f in result.findings if f.code == "labels_mapped")


def test_merged_classes_add_their_probabilities(three, tmp_path):
    _, apart = rows_of(three, logits, tmp_path / "apart", {})
    result, merged = rows_of(three, logits, tmp_path / "merged", {"merge": ["b", "c"]})
    assert (result.classes, result.disease) == (("other", "disease"), "disease")
    assert [row.scores[1] for row in merged] == pytest.approx(
        [sum(r.scores[1:]) for r in apart], abs=1e-6
    )
    assert [row.label == "other" for row in merged] == [row.label == "a" for row in apart]


@pytest.mark.parametrize("output", ["logits", "probabilities"])
def test_one_finding_of_a_multi_label_model_is_read_by_itself(three, tmp_path, output):
    def model(batch):
        return logits(batch).sigmoid() if output == "probabilities" else logits(batch)

    flags = {"a": "1,,0", "b": "1,1.0,-1", "c": ",1,1"}
    lines = ["path,a,b,c", *(f"{name},{flags[name[0]]}" for name in three.names)]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    options = {
        "card": card(CLASSES, output).changed(multi_label=output == "logits"),
        "labels": tmp_path / "t.csv",
    }
    with pytest.raises(InputError, match="--finding"):
        three.audit(model, **options)
    result, rows = rows_of(three, model, tmp_path / "out", {"finding": "C"}, **options)
    _, soft = rows_of(three, logits, tmp_path / "soft", {})
    assert {(row.image[0], row.label) for row in rows} == {("a", "no c"), ("c", "c")}
    assert {item.reason for item in result.skipped} == {"its label is uncertain"}
    odds = [np.log(row.scores[2] / row.scores[0]) / 2 for row in soft if row.label != "b"]
    assert [np.log(row.scores[1] / row.scores[0]) for row in rows] == pytest.approx(odds, abs=1e-3)


def test_zero_and_one_are_matched_only_where_both_readings_agree(scene, tmp_path):
    lines = (f"{name},{label}" for name, label in zip(scene.names, scene.labels, strict=True))
    (tmp_path / "t.csv").write_text("\n".join(["patientId,Target", *lines]))
    assert scene.audit(Reader(), labels=tmp_path / "t.csv", steps=()).baseline.auc.value > 0.9
    with pytest.raises(InputError, match="do not match"):
        scene.audit(Reader(), labels=tmp_path / "t.csv", card=card(("ill", "well")))


def test_a_mask_for_the_training_folder_is_not_laid_on_a_test_image(tmp_path):
    (tmp_path / "all").mkdir()
    for split in ("train", "test"):
        part = make_scene(tmp_path / split, count=8)
        part.images.rename(tmp_path / "all" / split)
    (tmp_path / "masks").mkdir()
    (tmp_path / "train" / "masks").rename(tmp_path / "masks" / "train")
    options = {"model": Reader(), "card": card(), "settings": audit_engine.Settings(steps=())}
    options["cues"] = {"square": tmp_path / "masks"}
    assert audit_engine.audit(data=tmp_path / "all", **options).cues[0].unreviewed == 8
    with pytest.raises(InputError, match="is named after an image"):
        audit_engine.audit(data=tmp_path / "all" / "test", **options)


def test_a_sigmoid_is_not_applied_twice_nor_one_logit_of_a_softmax_read_alone(scene, three):
    unstated = audit_engine.ModelCard(classes=scene.classes, input=card().input)
    with pytest.raises(InputError, match="already probabilities"):
        scene.audit(lambda batch: logits(batch)[:, :1].sigmoid(), card=unstated)
    with pytest.raises(InputError, match="--merge"):
        three.audit(logits, settings={"labels": {"finding": "c"}})


def test_set_up_gives_up_hopeless_scalings_after_a_few_images(scene):
    seen = []

    class Raw(Reader):
        def forward(self, batch):
            seen.append(len(batch))
            return super().forward(batch.view(-1, 3, 48, 48) / 255)

    with pytest.raises(
        InputError, match=r"(?s)64 of the images:\s+\S+ +AUC \S+ [^\n]*0 to 255.*given up after 12"
    ):
        scene.audit(Raw(), card=None, steps=())
    assert 64 < sum(n for n in seen if n > 3) < 6 * 64  # Smaller batches are probes of noise.
