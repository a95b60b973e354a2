import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from audit_engine import InputError, ModelCard, compare_predictions
from audit_engine.cli.main import app
from audit_engine.project.project import Project
from audit_engine.schema import AuditResult, CueResult, DataFix, Repair
from tests.project.test_project import FORMAT_1

DOCS = Path(__file__).parents[1] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)[1]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "project"))
    Path("card.json").write_bytes(Project.open(Path()).state.card.as_json())
    exec(example("commands.md", "python"))
    assert capsys.readouterr().out.startswith("ruler shortcut ")


def test_the_example_table_of_predictions_is_understood(tmp_path):
    (tmp_path / "answers.csv").write_text(example("compare.md", "csv"))
    comparison = compare_predictions(tmp_path / "answers.csv")
    assert [ranking.order for ranking in comparison.rankings] == [("A", "B"), ("B", "A")]
    (tmp_path / "answers.csv").write_text(example("compare.md", "csv").replace(",28", ",3"))
    with pytest.raises(InputError, match=r'"distance" cannot be tested.*the same for all'):
        compare_predictions(tmp_path / "answers.csv", shortcuts=["distance"])


def test_the_example_command_for_that_table_runs(tmp_path, monkeypatch, cuecheck):
    monkeypatch.chdir(tmp_path)
    Path("answers.csv").write_text(example("compare.md", "csv"))
    page = (DOCS / "compare.md").read_text("utf-8")
    (command,) = re.findall(r"^cuecheck (compare --predictions .*)", page, re.M)
    assert cuecheck(*shlex.split(command))[::2] == (0, "")
    assert Path("comparison/report.pdf").exists()


def test_the_example_card_is_valid():
    card = ModelCard.model_validate(json.loads(example("inputs.md", "json")))
    assert card.classes == ("other", "covid")


def test_every_field_of_the_result_is_described():
    text = (DOCS / "formats.md").read_text("utf-8")
    fields = [
        name for kind in (AuditResult, CueResult, Repair, DataFix) for name in kind.model_fields
    ]
    assert [name for name in fields if not re.search(rf"`{name}(\[\])?`", text)] == []


def test_every_command_and_option_is_described_and_every_example_parses():
    commands, text = typer.main.get_command(app).commands, (DOCS / "commands.md").read_text("utf-8")
    others = "".join((DOCS / page).read_text("utf-8") for page in ("compare.md", "inputs.md"))
    options = {o for c in commands.values() for p in c.params for o in p.opts if o.startswith("--")}
    assert [name for name in commands if f"`cuecheck {name}" not in text] == ["window"]
    assert [name for name in sorted(options - {"--pictures"}) if name not in text + others] == []
    pages = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md")).replace("\\\n", "")
    examples = [shlex.split(line) for line in re.findall(r"^cuecheck (.*)", pages, re.M)]
    assert len(examples) > 4
    for name, *arguments in examples:
        commands[name].make_context(name, arguments)


def test_every_link_leads_somewhere():
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for file, place in re.findall(r"]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if place:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                slugs = [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]
                assert place in slugs, (page.name, file, place)
