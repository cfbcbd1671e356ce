"""Search constants: those that a model carries, the UCI options for them, and `tune`."""

import json
import re
import signal

import numpy as np
import pytest
from chess.engine import Limit

import processes
from crazyengine import Engine
from crazyengine.errors import InputError
from crazyengine.evaluation.loading import open_network
from crazyengine.jit.cache import cache_root
from crazyengine.kinds import BUNDLED_KIND
from crazyengine.search.settings import settings_of_model
from crazyengine.tunables import TUNABLES
from DeepCrazyhouse.arena import spsa
from DeepCrazyhouse.arena.score import MatchScore
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from dialogue import script
from driving import invoke, start, wait_for
from random_games import boards_of, random_game

QUICK = ["--nodes=8", "--workers=1"]


def model_with(file, constants):
    model = read_model("bundled:crazyhouse")
    models.set_metadata(model, search=constants)
    file.write_bytes(model.SerializeToString())
    return file


def constants_in(file):
    return invoke("info", file).get("search", {})


def test_only_confirmed_constants_reach_the_file(tmp_path, monkeypatch):
    output = tmp_path / "tuned.onnx"

    def tune(minutes, pentanomial, *options):
        summary = MatchScore(names=("new", "old"), pentanomial=pentanomial).summary()
        monkeypatch.setattr("DeepCrazyhouse.arena.tuning._confirm", lambda *_: summary)
        monkeypatch.setattr(spsa, "updated", lambda constants, *_: constants | {"cpuct": constants["cpuct"] + 0.01})
        return invoke("tune", "bundled:crazyhouse", "-o", output, "--minutes", minutes, "--workers=1", *options)

    def spent():
        return json.loads((tmp_path / "tuned.onnx.tuning.json").read_text())["seconds"] / 60

    assert not tune(0.0001, [0, 0, 10, 1, 0], "--nodes=8")["confirmed"]
    assert constants_in(output) == {}
    confirmed = tune(1.3 * spent(), [0, 0, 10, 30, 10])
    assert constants_in(output) == confirmed["constants"] != confirmed["constants_before"]
    assert tune(1.3 * spent(), [10, 30, 10, 0, 0])["constants"] != confirmed["constants"]
    assert constants_in(output) == confirmed["constants"]


def test_spsa_finds_the_best_values_from_noisy_games():
    rng = np.random.default_rng(0)
    tuned = spsa.tuned_constants(BUNDLED_KIND.search_settings, BUNDLED_KIND.search_settings)
    best = {name: TUNABLES[name].lowest + 2 * TUNABLES[name].step for name in tuned}
    constants = {name: value + 2 * TUNABLES[name].step for name, value in best.items()}

    def elo(constants):
        return -10 * sum(((constants[name] - best[name]) / TUNABLES[name].step) ** 2 for name in best)

    elo_before = elo(constants)
    for pairs in range(0, 4000, 4):
        direction = spsa.draw_direction(constants, rng)
        lead = elo(spsa.moved(constants, direction, 1)) - elo(spsa.moved(constants, direction, -1))
        wins = rng.binomial(8, 1 / (1 + 10 ** (-lead / 400)))
        constants = spsa.updated(constants, direction, 2 * wins - 8, pairs)
    assert elo(constants) > elo_before / 20


def test_the_engine_uses_a_models_constants_unless_an_option_overrules_them(tmp_path):
    wide = model_with(tmp_path / "wide.onnx", '{"cpuct": 9, "fpu_reduction": 0, "policy_temperature": 3}')
    search = "ucinewgame\ngo nodes 300"
    as_in_wide = ["CPuct value 9", "FpuValue value 0", "PolicyTemperature value 3.0", "VolatilityWeight value 0"]
    commands = [search, *(f"setoption name {option}" for option in as_in_wide), search]
    commands += [f"setoption name {option.split()[0]} value auto" for option in as_in_wide]
    commands += [search, f"setoption name Model value {wide}", search, "setoption name CPuct value nan", search]
    output = script("\n".join(commands).encode(), "--variant=crazyhouse")
    plain, by_options, reset, by_model, unchanged = re.findall(r"(score \w+ \S+) nodes 300 .* (pv .*)\nbest", output)
    assert plain == reset != by_options == by_model == unchanged
    assert "CPuct is auto or a number from 0 to 100, not 'nan'" in output


@pytest.mark.parametrize(
    ("carried", "weight"),
    [({"cpuct": 0.9}, 0), ({"cpuct": 0.9, "volatility_weight": 0.5}, 0.5), ({"lcb_margin": 0.5}, 0.94)],
)
def test_a_cpuct_that_was_tuned_without_the_volatility_is_not_scaled_by_it(carried, weight, tmp_path):
    network = open_network(model_with(tmp_path / "tuned.onnx", json.dumps(carried)))
    assert settings_of_model(network).volatility_weight == weight


@pytest.mark.parametrize(
    ("option", "constant"),
    [
        ("LcbMargin", "lcb_margin"),
        ("HistoryWeight", "history_weight"),
        ("BiasWeight", "bias_weight"),
        ("VolatilityWeight", "volatility_weight"),
    ],
)
def test_a_model_and_an_option_switch_a_part_of_the_search_off_alike(option, constant, tmp_path):
    def lines(model, options):
        with Engine(model) as engine:
            engine.configure(options)
            boards = boards_of(random_game("crazyhouse", 0, plies=20))
            return [engine.analyse(board, Limit(nodes=200)).get("pv") for board in boards]

    by_model = lines(model_with(tmp_path / "off.onnx", json.dumps({constant: 0})), {})
    assert by_model == lines("bundled:crazyhouse", {option: 0}) != lines("bundled:crazyhouse", {})


@pytest.mark.parametrize(("model", "tunes_them"), [("bundled:crazyhouse", True), ("bundled", False)])
def test_tune_leaves_off_what_the_kind_of_network_has_off(model, tunes_them, tmp_path):
    result = invoke("tune", model, "-o", tmp_path / "tuned.onnx", "--minutes=0.00001", *QUICK)
    of_both = {"cpuct", "fpu_reduction", "policy_temperature", "check_prior_floor"}
    others = {"lcb_margin", "history_weight", "bias_weight", "volatility_weight"} if tunes_them else set()
    assert result["constants"].keys() == of_both | others


@pytest.mark.parametrize("constants", ["[1]", "{", '{"cpuct": -1}', '{"cpuct": "1"}', '{"cpuct": NaN}', '{"what": 1}'])
def test_damaged_constants_are_refused(constants, tmp_path):
    with pytest.raises(InputError, match="search constants"):
        invoke("arena", model_with(tmp_path / "m.onnx", constants), "bundled:crazyhouse", "--games=2", *QUICK)


@pytest.mark.slow
def test_tune_writes_a_model_with_its_constants_and_continues_after_a_kill(tmp_path):
    output = tmp_path / "tuned.onnx"
    record = tmp_path / "tuned.onnx.tuning.json"
    process = start("tune", "bundled:crazyhouse", "-o", output, "--minutes=60", *QUICK)
    wait_for(record.exists, process)
    processes.kill(process, signal.SIGKILL)
    killed = json.loads(record.read_text())

    minutes = (killed["seconds"] + 1) / 60 / 0.8
    result = invoke("tune", "bundled:crazyhouse", "-o", output, "--minutes", minutes, *QUICK)
    assert result["games"] > 2 * killed["pairs"] > 0
    assert result["constants"] != result["constants_before"]
    assert result["match"]["games"] >= 4
    assert constants_in(output) == (result["constants"] if result["confirmed"] else {})
    again = invoke("tune", "bundled:crazyhouse", "-o", output, "--minutes=0.001", *QUICK)
    assert (again["games"], again["constants"]) == (result["games"], result["constants"])

    with pytest.raises(InputError, match="tuning of another model"):
        invoke("tune", "bundled:atomic", "-o", output, *QUICK)
    with pytest.raises(InputError, match="is the model itself"):
        invoke("tune", output, "-o", output, *QUICK)


def test_a_tuning_without_an_output_is_not_lost(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache_root()))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    first = invoke("tune", "bundled:crazyhouse", "--minutes=0.01", *QUICK)
    second = invoke("tune", "bundled:crazyhouse", "--minutes=0.0001", "-o", tmp_path / "tuned.onnx", *QUICK)
    assert (second["games"], second["constants"]) == (first["games"], first["constants"])


@pytest.mark.parametrize("name", ["games.pgn", "games.pgn.tuning.json"])
def test_tune_replaces_no_file_of_the_user(name, tmp_path):
    (tmp_path / name).write_text("1. e4")
    with pytest.raises(InputError, match="is in the way"):
        invoke("tune", "bundled:crazyhouse", "-o", tmp_path / "games.pgn", *QUICK)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["1. e4"]
