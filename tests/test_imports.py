"""Imports go one way. Those inside functions count too."""

import ast
import functools
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENGINE = [
    "errors",
    "cores",
    "bundled",
    "model_paths",
    "tunables",
    "jit",
    "rules",
    "encoding",
    "inference",
    "evaluation",
    "search",
    "player",
    "uci",
]
TRAINER = [
    *("text", "storage", "ownership", "progress", "settings", "tensorboard", "devices", "process_pool", "cluster"),
    *(
        "data",
        "nets",
        "training",
        "export",
        "pipeline",
        "imitation",
        "arena",
        "rl",
        "analysis",
        "teachers",
        "web",
        "demo",
    ),
    *("cli", "__main__"),
]
ORDER = [*(f"crazyengine.{name}" for name in ENGINE), *(f"DeepCrazyhouse.{name}" for name in TRAINER)]


def imports():
    """The importing file, its package, and each module or name that it imports."""
    for home, package in ((ROOT / "engine", "crazyengine"), (ROOT, "DeepCrazyhouse")):
        for file in (home / package).rglob("*.py"):
            own = ".".join(file.relative_to(home).with_suffix("").parts[:2])
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    yield from ((str(file.relative_to(ROOT)), own, start + alias.name) for alias in node.names)


def test_a_package_imports_only_those_before_it():
    ours = [
        (file, own, ".".join(name.split(".")[:2]))
        for file, own, name in imports()
        if name.startswith(("crazyengine.", "DeepCrazyhouse.")) and not own.endswith("__init__")
    ]
    assert len(ours) > 500
    assert {(file, other) for file, own, other in ours if ORDER.index(other) > ORDER.index(own)} == set()


def test_the_engine_imports_no_training_framework():
    libraries = {name.partition(".")[0] for _, own, name in imports() if own.startswith("crazyengine")}
    assert "onnxruntime" in libraries
    assert not libraries & {"DeepCrazyhouse", "mxnet", "torch", "ray", "zarr"}


# The folders of DeepCrazyhouse.data. Its top-level modules and xiangqi/ come before all of these.
DATA_FOLDERS = ["pgn", "store", "crazyara", "convert", "loader"]


@functools.cache
def import_graph():
    """Return, for each module of the two packages, the set of their other modules that it imports."""
    files = {}
    for root, package in ((ROOT / "engine", "crazyengine"), (ROOT, "DeepCrazyhouse")):
        for file in (root / package).rglob("*.py"):
            module = ".".join(file.relative_to(root).with_suffix("").parts)
            files[module.removesuffix(".__init__")] = file
    graph = {}
    for module, file in files.items():
        imported = set()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import, which this test cannot follow"
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    imported.add(submodule if submodule in files else node.module)
        graph[module] = imported & files.keys()
    return graph


def rank_in_data(module):
    folder = module.split(".")[2]
    return DATA_FOLDERS.index(folder) if folder in DATA_FOLDERS else -1


def test_a_folder_of_data_imports_only_those_before_it():
    folders = {path.parent.name for path in ROOT.glob("DeepCrazyhouse/data/*/__init__.py")}
    assert folders == {"xiangqi", *DATA_FOLDERS}
    within_data = [
        (module, other)
        for module, imported in import_graph().items()
        for other in imported
        if module.startswith("DeepCrazyhouse.data.") and other.startswith("DeepCrazyhouse.data.")
    ]
    assert len(within_data) > 100
    assert [(module, other) for module, other in within_data if rank_in_data(other) > rank_in_data(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    # The sorter raises CycleError, which names the modules of a circle.
    in_order = list(graphlib.TopologicalSorter(import_graph()).static_order())
    assert len(in_order) > 100
