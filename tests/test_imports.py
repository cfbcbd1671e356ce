"""Imports go one way. Those inside functions count too."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENGINE = [
    "errors",
    "cores",
    "bundled",
    "model_paths",
    "jit",
    "rules",
    "encoding",
    "inference",
    "search",
    "uci",
]
TRAINER = [
    *("text", "storage", "ownership", "settings", "progress", "tensorboard", "devices", "process_pool", "cluster"),
    *("data", "nets", "training", "export", "pipeline", "arena", "rl", "analysis", "teachers", "demo"),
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
