"""No import cycle, also none that hides in a function or behind `import_module`."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest

from tests.support import ROOT


def imported_names(node, package):
    """All that runs is followed, function bodies too; imports for type checkers do not run."""
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")):
            return
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            base = package.split(".")[: package.count(".") + 2 - level] if level else []
            yield from (".".join([*base, *filter(None, [module]), each.name]) for each in names)
        case ast.Call(ast.Name("import_module"), [ast.Constant(name), *_]):
            yield name
    for child in ast.iter_child_nodes(node):
        yield from imported_names(child, package)


def import_graph(root, package):
    files = {}
    for path in (root / package).rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        files[".".join(parts).removesuffix(".__init__")] = path, ".".join(parts[:-1])
    graph = {}
    for module, (path, parent) in files.items():
        names = imported_names(ast.parse(path.read_text(encoding="utf-8")), parent)
        targets = {name if name in files else name.rpartition(".")[0] for name in names}
        graph[module] = (targets & files.keys()) - {module}
    return graph


def test_the_package_has_no_import_cycle():
    TopologicalSorter(import_graph(ROOT, "workbench")).prepare()


@pytest.mark.parametrize(
    "way_back",
    ["from pkg import a", "import pkg.a", "from .a import f", "import_module('pkg.a')"],
)
def test_a_cycle_inside_a_function_is_found(tmp_path, way_back):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/a.py").write_text("from pkg.b import g")
    (tmp_path / "pkg/b.py").write_text(f"def g():\n    {way_back}")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path, "pkg")).prepare()
