"""The command as its users meet it: its help, its results, its error messages and its installation."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import DeepCrazyhouse
from DeepCrazyhouse.cli.main import commands, main
from DeepCrazyhouse.progress import log
from driving import ROOT, cli, cli_json, invoke, without

METRICS = {"positions", "policy_acc", "policy_loss", "value_loss", "value_acc_sign"}


@pytest.fixture
def run_main(tmp_path, monkeypatch, capsys):
    """A function that runs the command's entry point in this process, checks its exit status and returns its output."""
    monkeypatch.chdir(tmp_path)
    for attribute in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, attribute, getattr(log, attribute))

    def run(*arguments, status=0):
        monkeypatch.setattr("sys.argv", ["deepcrazyhouse", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        captured = capsys.readouterr()
        assert (ending.value.code or 0) == status, captured.err
        return captured

    return run


@pytest.mark.parametrize("name", commands.commands)
def test_help_has_an_example_that_parses(name):
    help_text = CliRunner().invoke(commands, [name, "--help"]).output
    _, _, example = help_text.partition("Example:")
    without_redirection, _, _ = example.partition(">")
    program, command, *arguments = without_redirection.split()
    assert program == "deepcrazyhouse"
    assert command == name
    commands.commands[name].make_context(name, arguments)


def test_results_as_json(run, data, tmp_path):
    trained = json.loads((run / "result.json").read_text())
    assert trained["steps"] == 200
    assert trained["samples"] == 200 * 64
    assert trained["split"] == "val"
    assert trained["samples_per_second"] > 0
    evaluated = invoke("evaluate", run / "model.onnx", data)
    assert {key: trained[key] for key in METRICS} == pytest.approx({key: evaluated[key] for key in METRICS})
    assert invoke("export", run, "-o", tmp_path / "a.onnx")["max_difference"] < 1e-3
    assert invoke("quantize", tmp_path / "a.onnx", data, "-o", tmp_path / "q.onnx")["int8"]["policy_acc"] > 0.2
    assert invoke("info", data)["splits"]["val"]["positions"] == trained["positions"]
    assert invoke("info", run)["steps"] == 200
    assert invoke("info", tmp_path / "q.onnx")["precision"] == "int8"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("convert missing.pgn -o out", "missing.pgn does not exist"),
        ("convert {pgn} -o out --min-elo 1", "200 elo"),
        ("convert {pgn} -o {pgn}", "is a file"),
        ("convert {pgn}", "Missing option"),
        ("dump {data} --split test", "no test games"),
        ("info {pgn}", "not an ONNX model"),
        ("train . -o out", "is not a dataset"),
        ("train {data} -o out --set chanels=3", "Did you mean 'channels'"),
        ("train {data} -o out --set layout=chess-v3", "is for chess"),
        ("train {data} -o out --steps 1 --minutes 1", "not both"),
        ("train {data} -o out --device cuda:99", "no device cuda:99"),
        ("train {data} -o out --framework gluon --device cuda", "Gluon cannot train on cuda"),
        ("selfplay {run}/model-int8.onnx -o out --device cuda", "name the float32 model"),
        ("convert {pgn} -o out --ray nowhere", "HOST:PORT"),
        ("export {run} -o .", "is a folder"),
        ("export {run}/model.onnx -o {run}/model.onnx", "the model itself"),
        ("evaluate {pgn} {data}", "not an ONNX model"),
        ("puzzles {run} empty.csv", "empty.csv"),
        ("report .", "neither a dataset nor a run"),
        ("report {run} -o {run}/model.onnx", "is an .html file"),
        ("snapshots {data}", "is not a run"),
        ("snapshots {run} --kl kl.txt", "A picture is"),
        ("snapshots {run} --dry-run", "belongs to --thin"),
        ("lr-range {data} -o a.png --low 1 --high 0.1", "below the highest"),
        ("sweep {data} -o out", "something to vary"),
        ("sweep {data} -o out --over blcks=1,2", "Did you mean 'blocks'"),
        ("sweep {data} -o out --alpha 1,x", "not a valid"),
        ("distill {run} {data} -o {data}", "the dataset itself"),
        ("teach uci:nothing -o out --games 1", "does not start"),
        ("teach uci:nothing -o out", "either DATA"),
        ("teach uci:nothing -o out --games 1 --temperature 0", "temperature"),
        ("teach uci:nothing -o out --games 1 --variant xiangqi", "but not played"),
        ("bench {pgn}", "not an ONNX model"),
        ("arena {run}", "at least two"),
        ("arena {run} missing.onnx", "missing.onnx does not exist"),
        ("arena {run} uci:no-such-engine", "no such program"),
        ("arena {run} uci:true", "does not start"),
        ("arena {run} {run} --variant chess", "plays crazyhouse, but the games are chess"),
        ("arena {run} {run} --tc fast", "10+0.1"),
        ("arena {run} {run} --book empty.csv", "holds no crazyhouse opening"),
    ],
)
def test_bad_input_gives_a_message_and_status_2(arguments, cause, pgn_file, data, run, tmp_path, run_main):
    (tmp_path / "empty.csv").touch()
    words = [word.format(pgn=pgn_file, data=data, run=run) for word in arguments.split()]
    captured = run_main(*words, status=2)
    assert cause in captured.err
    assert captured.out == ""


MISSING_LIBRARIES = {
    "mxnet": ("train {data} -o out --framework gluon", "pip install mxnet==1.9.1"),
    "torch": ("train {data} -o out --framework pytorch", "pip install '.[pytorch]'"),
    "ray": ("convert {pgn} -o out --ray local", "pip install '.[ray]'"),
}


@pytest.mark.parametrize("module", MISSING_LIBRARIES)
def test_a_missing_library_is_named_with_what_to_install(module, pgn_file, data, monkeypatch, run_main):
    arguments, advice = MISSING_LIBRARIES[module]
    DeepCrazyhouse.import_mxnet.cache_clear()
    monkeypatch.setitem(sys.modules, module, None)
    words = [word.format(pgn=pgn_file, data=data) for word in arguments.split()]
    assert advice in run_main(*words, status=2).err


@pytest.mark.slow
@pytest.mark.parametrize("module", MISSING_LIBRARIES)
def test_a_process_without_a_library_gets_as_far_as_that_message(module, pgn_file, data, tmp_path):
    """Only a new process can show that no module imports the library too early."""
    arguments, advice = MISSING_LIBRARIES[module]
    words = [word.format(pgn=pgn_file, data=data) for word in arguments.split()]
    assert advice in cli(*words, status=2, command=without(module), cwd=tmp_path).stderr.decode()


def test_users_text_cannot_steer_the_terminal(tmp_path, run_main):
    (tmp_path / "a\x1b[2J.pgn").write_text('1. e4 1-0\n[Variant "\x1b[31m"]\n1. e4 1-0\n')
    conversion_messages = run_main("convert", tmp_path, "-o", tmp_path / "d").err
    description = run_main("info", tmp_path / "d").out
    for text in (conversion_messages, description):
        assert "a?[2J.pgn" in text
        assert "\x1b" not in text


def test_public_names_exist():
    assert all(callable(getattr(DeepCrazyhouse, name)) for name in DeepCrazyhouse.__all__)


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("DeepCrazyhouse.cli.main", {"DeepCrazyhouse"}),
        ("crazyengine.uci.main", set()),
        ("crazyengine.uci.session", {"numba"}),
    ],
)
def test_imports_stay_light(module, expected):
    watched = {"numba", "mxnet", "torch", "onnx", "DeepCrazyhouse"}
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert watched & set(loaded.split()) == expected


@pytest.mark.slow
def test_demo(tmp_path):
    result = cli_json("demo", "--steps", 2, "--minutes", 0.1, cwd=tmp_path)
    assert result["games"] == 2998  # Two of the 3,000 are second copies.
    assert result["steps"] == 2
    assert result["strength"]["opponent"] == "bundled:crazyhouse"
    assert (tmp_path / "demo-output/model-int8.onnx").exists()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_installation_runs_the_demo_from_elsewhere(tmp_path, source):
    def run(*command):
        return subprocess.run(list(map(str, command)), cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "env")
    run(tmp_path / "env/bin/pip", "install", "--quiet", package)
    result = json.loads(run(tmp_path / "env/bin/deepcrazyhouse", "demo", "--steps", 100, "--minutes", 0.3, "--json"))
    assert result["policy_acc"] > 0.2
    assert result["strength"]["level"] > 900
    assert b"bestmove" in run(tmp_path / "env/bin/deepcrazyhouse-uci", "--model", result["model"], "go nodes 9")
