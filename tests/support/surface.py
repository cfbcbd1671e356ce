"""The public surface as lines of text. For a release, run this file with its output in tests/stored/surface.txt."""

import inspect
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import crazyengine
import DeepCrazyhouse
from crazyengine.model_paths import START_VARIANT
from crazyengine.player.options import engine_options
from DeepCrazyhouse.cli.main import commands
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from driving import STORED, TINY, TINY_RL, bundled_text, invoke, settings_of

PLAIN_TYPES = (bool, int, float, str, type(None))
PUZZLE = "a,6rk/5ppp/8/8/8/8/8/4K3[N] b - - 0 1,f7f6 N@f7,1500,80,90,100,mateIn1\n"


def command_line():
    for name, command in commands.commands.items():
        yield f"command {name}"
        for place, parameter in enumerate(command.params):
            if parameter.param_type_name == "argument":
                yield f"command {name}: argument {place} takes {parameter.nargs}"
                continue
            default = parameter.default if isinstance(parameter.default, PLAIN_TYPES) else None
            default = None if default is False else default  # Only click 8.2 gives a flag this default.
            for flag in parameter.opts:
                yield f"command {name}: {flag}{' repeatable' * parameter.multiple} = {default!r}"
                yield from (f"command {name}: {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))


def arguments(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = f"at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else parameter.kind.description
        # An argument may gain a plain default, but it may not lose or change one.
        yield f"python {name}: {parameter.name} {where}"
        if isinstance(parameter.default, PLAIN_TYPES):
            yield f"python {name}: {parameter.name} {where} = {parameter.default!r}"


def python_names():
    public = {name: getattr(package, name) for package in (crazyengine, DeepCrazyhouse) for name in package.__all__}
    for name, value in public.items():
        yield f"python {name}"
        if name in ("InputError", "TrainConfig"):
            continue
        yield from arguments(name, value)
        for method, function in vars(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(function) and not method.startswith("_"):
                yield from arguments(f"{name}.{method}", function)


def settings():
    for kind in (DeepCrazyhouse.TrainConfig, SelfPlayConfig, RLConfig):
        for key, default in kind().model_dump(mode="json").items():
            yield f"setting {kind.__name__}.{key} = {default!r}"


def uci_options():
    return (f"uci {option.declaration()}" for option in engine_options("", "", START_VARIANT).values())


def keys_of(result, path):
    if isinstance(result, list):
        for entry in result:
            yield from keys_of(entry, path)
    elif isinstance(result, dict):
        for key, value in result.items():
            yield f"{path}.{key}"
            yield from keys_of(value, f"{path}.{key}")


def json_keys(folder):
    """Runs every command but `play`, and `demo`, whose result is made of those of `learn` and `train`."""
    pgn = folder / "games.pgn"
    data = folder / "data"
    run = folder / "run"
    pgn.write_bytes(b"[Event ".join(bundled_text().split(b"[Event ")[:41]))
    (folder / "ann.pgn").write_text(re.sub(r'\[White ".*"', '[White "Ann"', pgn.read_text()))
    (folder / "short.pgn").write_text('[White "Ann"]\n\n1. e4 e5 *')
    (folder / "puzzles.csv").write_text(PUZZLE)
    shutil.copytree(STORED / "rl", folder / "stored-rl")
    tiny = settings_of(**TINY)
    engine = "uci:" + shlex.join([sys.executable, str(Path(__file__).with_name("greedy_engine.py"))])
    calls = {
        "convert": ["convert", pgn, "-o", data, "--val-share=0.2"],
        "info DATA": ["info", data],
        "dump": ["dump", data, "--split=val"],
        "train": ["train", data, "-o", run, "--steps=40", *tiny],
        "info RUN": ["info", run],
        "info MODEL": ["info", run / "model.onnx"],
        "info RL": ["info", folder / "stored-rl"],
        "evaluate": ["evaluate", run, data],
        "export": ["export", run, "-o", folder / "a.onnx"],
        "quantize": ["quantize", run, data, "-o", folder / "b.onnx", "--positions=16"],
        "arena": ["arena", run, run, "--games=2", "--nodes=1", "--sprt", 0, 5],
        "arena of three": ["arena", run, run, run, "--games=2", "--nodes=1"],
        "puzzles": ["puzzles", run, folder / "puzzles.csv", "--nodes=2"],
        "selfplay": ["selfplay", run, "-o", folder / "played", "--games=2", "--set=simulations=2"],
        "rl": ["rl", "-o", folder / "rl", "--generations=1", *settings_of(**TINY_RL)],
        "learn": ["learn", "-o", folder / "learnt", "--minutes=0.001"],
        "report": ["report", data],
        "snapshots": [
            *("snapshots", run, "--csv", "--thin", "--dry-run", "--games=2", "--nodes=1"),
            *("--kl", folder / "kl.png", "--tournament", folder / "elo.png"),
        ],
        "bench": ["bench", run, "--batch-size=1", "--threads=1", "--seconds=0"],
        "lr-range": ["lr-range", data, "-o", folder / "rates.png", "--steps=10", *tiny],
        "noise": ["noise", run, "-o", folder / "noise.png", "--batches=2"],
        "sweep": ["sweep", data, "-o", folder / "sweep", "--over=max_lr=0.01", "--steps=2", *tiny],
        "annotate": ["annotate", folder / "short.pgn", "-o", folder / "annotated.pgn", "--nodes=2"],
        "imitate": [
            "imitate",
            folder / "ann.pgn",
            "--player=Ann",
            "-o",
            folder / "me",
            "--init",
            run,
            "--minutes=0.001",
        ],
        "tune": ["tune", run, "--minutes=0.0001", "--nodes=2", "--workers=1", "-o", folder / "tuned.onnx"],
        "distill": ["distill", run, data, "-o", folder / "distilled"],
        "teach": ["teach", engine, "-o", folder / "taught", "--games=1", "--variant=crazyhouse", "--workers=1"],
    }
    for name, call in calls.items():
        yield from keys_of(invoke(*call), f"json {name}: ")


def declared_surface():
    return {*command_line(), *python_names(), *settings(), *uci_options()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*sorted(declared_surface() | set(json_keys(Path(scratch)))), sep="\n")
