import numpy as np
import pytest
from scipy import stats

from audit_engine import Comparison, InputError, Settings, compare, compare_predictions
from tests.analyses.test_beyond import pages, write_table
from tests.scenes import Reader, card, make_scene, save_script


def ranks(comparison):
    return {ranking.by: ranking.order for ranking in comparison.rankings}


def test_the_most_accurate_model_is_not_the_one_recommended(tmp_path, cuecheck):
    scene = make_scene(tmp_path / "home", rates=(0.1, 0.9), overlap=22)
    arguments = ["--data", scene.images, "--cue", f"square={scene.masks}", "--trust-model"]
    for seed, (name, rates) in enumerate({"keeps": (0.1, 0.9), "breaks": (0.8, 0.2)}.items(), 1):
        there = make_scene(tmp_path / name, rates=rates, seed=seed, overlap=22)
        arguments += ["--external", f"{name}={there.images}"]
    for name, cue in {"honest": 0, "mild": 2, "strong": 6}.items():
        arguments += ["--model", save_script(tmp_path / f"{name}.pt", Reader(cue=cue))]
    (tmp_path / "card.json").write_bytes(card().as_json())
    code, out, _ = cuecheck("compare", *arguments, "--only", "ablation", "--out", tmp_path / "out")
    comparison = Comparison.load(tmp_path / "out")
    assert (code, comparison.recommended, comparison.best_external) == (0, "honest", "breaks")
    assert "“strong” scores higher as given" in out
    assert (
        ranks(comparison)["accuracy"]
        == ranks(comparison)["reliance"][::-1]
        == ("strong", "mild", "honest")
    )
    assert comparison.agreements[0].tau == -1

    tables = [tmp_path / "out" / model.audit / "predictions.csv" for model in comparison.models]
    again = compare_predictions(tables)
    for ours, theirs in zip(again.models, comparison.models, strict=True):
        assert dict(ours.accuracy) == pytest.approx(dict(theirs.accuracy))
        assert dict(ours.external["breaks"]) == pytest.approx(dict(theirs.external["breaks"]))


@pytest.mark.parametrize(
    ("models", "cued", "why"),
    [
        ({"a": Reader(cue=8), "b": Reader(cue=12)}, True, "Every model that beats guessing relies"),
        (
            {"a": Reader(cue=8), "b": Reader(disc=0, bias=1)},
            True,
            "Every model that beats guessing",
        ),
        ({"a": Reader(), "b": Reader(cue=8)}, False, "accuracy alone would reward one"),
        ({"a": Reader(), "b": Reader(bias=0.3)}, True, "cannot be told apart"),
    ],
)
def test_no_model_is_recommended_without_grounds(scene, models, cued, why):
    comparison = compare(
        models=models,
        cards=card(),
        data=scene.images,
        cues={"square": scene.masks} if cued else {},
        settings=Settings(steps=("ablation",)),
    )
    assert comparison.recommended is None
    assert why in comparison.reason


@pytest.fixture(scope="module")
def questions():
    """`lazy` answers only where the answer stands near the question's words."""
    random = np.random.default_rng(0)
    distance, luck = random.integers(0, 40, 900), random.random((2, 900))
    sets = np.array(["home"] * 600 + ["adversarial"] * 300)
    distance[600:] += 25
    right = {"lazy": luck[0] < np.where(distance < 30, 0.97, 0.35), "careful": luck[1] < 0.75}
    rows = [
        {"id": f"q{at}", "set": sets[at], "distance": distance[at], "topic": "ab"[at % 2]}
        for at in range(900)
    ]
    return rows, right


@pytest.mark.parametrize("form", ["long", "wide"])
def test_question_answering_is_ranked_from_a_table_alone(questions, form, tmp_path, cuecheck):
    rows, right = questions
    if form == "long":
        rows = [
            {
                **row,
                "model": name,
                "correct": int(flags[at]),
                "f1": flags[at] * 0.9,
                "seconds": flags[at] + 2,
            }
            for name, flags in right.items()
            for at, row in enumerate(rows)
        ]
    else:
        rows = [
            {**row, "Answer": f"text {at}"}
            | {f"predicted_{n}": f"TEXT {at}" if flags[at] else "" for n, flags in right.items()}
            for at, row in enumerate(rows)
        ]
    table = write_table(tmp_path / "answers.csv", rows)
    assert cuecheck("compare", "--predictions", table, "--out", tmp_path / "out")[0] == 0
    comparison = Comparison.load(tmp_path / "out")
    assert ranks(comparison) == {
        "accuracy": ("lazy", "careful"),
        "reliance": ("careful", "lazy"),
        "adversarial": ("careful", "lazy"),
    }
    assert (comparison.recommended, comparison.models[0].relies_on) == ("careful", ["distance"])
    expected = stats.ttest_rel(*(right[name][:600] * 1.0 for name in right)).confidence_interval()
    found = comparison.differences[0].difference
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.004)
    assert "prefer “careful”" in pages(tmp_path / "out")[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,label\n1,a\n2,b", "No column"),
        ("id,predicted\n1,a\n2,b", "no true answers"),
        ("id,label,predicted\n1,ill,0.93\n2,well,0.2", "but the labels are"),
        ("label,predicted\n" + "well,well\nsick,ill\n" * 10, 'holds "ill"'),
        ("id,correct\n1,0.5\n2,1", 'holds "0.5"'),
        ("id,correct\n1,1\n1,0", "several rows for the case"),
        ("model,correct\na,1\nb,0", "which are the same case"),
        ("id,model,correct\n1,a,1\n2,b,0", "No case was scored for all"),
        ("id,set,correct\n1,x,1\n2,y,0", "which of the sets"),
        ("id,model,label,predicted\n1,a,x,x\n1,b,y,y", "true answer differs"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, cause):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        compare_predictions(tmp_path / "table.csv")
