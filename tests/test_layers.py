"""Imports point one way, as docs/architecture.md says."""

import ast
from graphlib import TopologicalSorter

from support.paths import ROOT

PACKAGE = ROOT / "src/lludp"
COMMANDS = {folder.parent.name for folder in PACKAGE.glob("*/api.py")}
BUILT_ON = {"rules": {"worlds"}, "scenes": {"worlds", "rules"}}
ON_TOP = {"cli", "__init__", "__main__"}


def imports():
    """Between the packages and the modules at the top, also from inside functions."""
    parts = {path.name.partition(".")[0] for path in PACKAGE.iterdir()}
    found = {}
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        names = []
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, file
                names += [f"{node.module}.{each.name}" for each in node.names]
            elif isinstance(node, ast.Import):
                names += [f"{each.name}." for each in node.names]
        ours = (name.split(".")[1] for name in names if name.startswith("lludp."))
        found.setdefault(own, set()).update({n if n in parts else "__init__" for n in ours} - {own})
    return found


def test_there_is_no_cycle():
    order = list(TopologicalSorter(imports()).static_order())
    layers = ["protocol", "capture", "metrics", "findings", "tables", "output", "report", "cli"]
    assert [name for name in order if name in layers] == layers


def test_the_core_imports_no_command_and_a_command_only_what_it_is_built_on():
    upward = {
        name: used & (COMMANDS | ON_TOP) for name, used in imports().items() if name not in ON_TOP
    }
    assert {name: used for name, used in upward.items() if used} == BUILT_ON
