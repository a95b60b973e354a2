"""What the import contracts cannot say."""

import ast
import graphlib
import re
from pathlib import Path

import grimp

from audit_engine.report.findings import TEXTS

ROOT = Path(__file__).parents[1]


def test_the_window_has_no_import_circle_even_for_types():
    graph = grimp.build_graph("gui", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 50


def test_the_windows_state_uses_no_widget():
    sources = {file.name: file.read_text("utf-8") for file in (ROOT / "gui/state").glob("*.py")}
    assert "session.py" in sources
    assert [name for name, text in sources.items() if "QtWidgets" in text] == []


def test_every_finding_has_its_words_and_is_documented():
    codes = {
        node.args[0].value
        for file in (ROOT / "audit_engine").rglob("*.py")
        if file.name != "ranking.py"  # Its codes are the reasons for a recommendation.
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Observation"
    }
    assert codes == set(TEXTS)
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert sorted(codes - set(re.findall(r"`(\w+)`", pages))) == []
