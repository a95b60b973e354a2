import json
import re
import shutil
from pathlib import Path

from audit_engine import ModelCard, compare_predictions
from audit_engine.project.project import Project
from audit_engine.result import AuditResult, CueResult
from tests.project.test_project import FORMAT_1

DOCS = Path(__file__).parents[1] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)[1]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "project"))
    Path("card.json").write_bytes(Project.open(Path()).state.card.as_json())
    exec(example("commands.md", "python"))
    assert capsys.readouterr().out.startswith("ruler relies ")


def test_the_example_table_of_predictions_is_understood(tmp_path):
    (tmp_path / "answers.csv").write_text(example("compare.md", "csv"))
    comparison = compare_predictions(tmp_path / "answers.csv")
    assert [ranking.order for ranking in comparison.rankings] == [("A", "B"), ("B", "A")]


def test_the_example_card_is_valid():
    card = ModelCard.model_validate(json.loads(example("inputs.md", "json")))
    assert card.classes == ("other", "covid")


def test_every_field_of_the_result_is_described():
    text = (DOCS / "formats.md").read_text("utf-8")
    fields = (*AuditResult.model_fields, *CueResult.model_fields)
    assert [name for name in fields if not re.search(rf"`{name}(\[\])?`", text)] == []
