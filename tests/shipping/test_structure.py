"""The package's layers, its imports and its names, read from the source."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "rototrans"
# A part may import those in earlier rows, and those in its own as long as no circle forms.
LAYERS = [
    {"runtime"},
    {"model"},
    {"files"},
    {"meshes"},
    {"fem", "spectral"},
    {"solvers", "histogram"},
    {"fitting", "completion", "lines"},
    {"figures", "loading", "analysis"},
    {"commands", "cli"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
# Modules that have the same job in each part that has one.
ROLES = {"common", "options", "result"}


def name_of(file):
    return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)


FILES = [*PACKAGE.glob("*.py"), *(f for part in PACKAGE.iterdir() for f in part.rglob("*.py"))]
TREES = {name_of(file).removesuffix(".__init__"): ast.parse(file.read_text()) for file in FILES}
PARTS = {name for name in TREES if any(other.startswith(f"{name}.") for other in TREES)}
PUBLIC = {  # rototrans.solve and its like, with the modules that they come from
    f"{package}.{alias.name}": f"{package}.{node.module or alias.name}"
    for stub in (PACKAGE / "__init__.pyi", PACKAGE / "figures/__init__.pyi")
    for package in [name_of(stub.parent)]
    for node in ast.parse(stub.read_text()).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}


def used_by(tree):
    """The package's modules that `tree` imports anywhere, or reaches through a public name."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in ("rt", "rototrans"):
                names.add(f"rototrans.{rest}")
    return {PUBLIC.get(name, name) for name in names} & TREES.keys() - PARTS


GRAPH = {name: used_by(tree) - {name} for name, tree in TREES.items() if name != "rototrans"}


def part_of(module):
    return module.split(".")[1]


def test_every_kind_of_import_is_seen():
    code = """
if TYPE_CHECKING:
    from rototrans.model.grid import Grid
def f():
    from rototrans.runtime import cache
    return rt.load("a.nc").x
"""
    found = {"rototrans.model.grid", "rototrans.runtime.cache", "rototrans.loading"}
    assert used_by(ast.parse(code)) == found
    assert {part_of(module) for module in GRAPH} == set(LEVEL)


def test_no_part_imports_a_later_one():
    pairs = [(module, used) for module in GRAPH for used in sorted(GRAPH[module])]
    assert [pair for pair in pairs if LEVEL[part_of(pair[0])] < LEVEL[part_of(pair[1])]] == []


@pytest.mark.parametrize("unit", [str, part_of], ids=["modules", "parts"])
def test_there_is_no_circle(unit):
    graph = defaultdict(set)
    for module, used in GRAPH.items():
        graph[unit(module)] |= {unit(other) for other in used} - {unit(module)}
    graphlib.TopologicalSorter(graph).prepare()  # its error lists the circle


def test_nothing_is_imported_by_a_string():
    calls = [
        (module, ast.unparse(node))
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("import_module", "__import__"))
    ]
    assert calls == []


def shared(pairs):
    homes = defaultdict(list)
    for name, module in pairs:
        homes[name].append(module)
    return {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_no_two_modules_share_a_name():
    # A command's module is named for the command, and a figure's for what it draws.
    modules = [m for m in GRAPH if m not in PARTS and part_of(m) not in ("commands", "figures")]
    assert shared((name, m) for m in modules if (name := m.split(".")[-1]) not in ROLES) == {}


def test_no_two_classes_share_a_name():
    classes = (
        (node.name.lstrip("_"), module)
        for module, tree in TREES.items()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    )
    assert shared(classes) == {}
