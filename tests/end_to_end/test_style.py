"""The rules of CONTRIBUTING.md that ruff cannot check."""

import ast
import collections

from driving import ROOT

PACKAGES = ("DeepCrazyhouse", "engine")


def nodes_in(*folders):
    for folder in folders:
        for file in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                yield file.relative_to(ROOT), node


def joins_statements(node):
    """Whether this is `a, b = x, y`, and no swap."""
    if not (isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple)):
        return False
    target = node.targets[0]
    if not isinstance(target, ast.Tuple):
        return False
    return sorted(map(ast.unparse, target.elts)) != sorted(map(ast.unparse, node.value.elts))


def test_a_tuple_assignment_swaps_or_unpacks_one_result():
    assert joins_statements(ast.parse("a, b = 1, 2").body[0])
    everything = nodes_in(*PACKAGES, "benchmarks", "scripts", "tests")
    assert [f"{file}:{node.lineno}" for file, node in everything if joins_statements(node)] == []


def test_no_two_classes_share_a_name():
    names = collections.Counter(
        node.name.lstrip("_") for _, node in nodes_in(*PACKAGES) if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
