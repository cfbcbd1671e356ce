"""Signatures of what the product computes. A change that is meant to alter nothing must leave them as they are."""

import hashlib
import itertools
import zlib

import chess
import chess.engine
import llvmlite.binding
import numpy as np
import pytest
from chess.variant import CrazyhouseBoard

from crazyengine import Engine
from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.evaluation.loading import open_network
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import position_from_board
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import Forest
from crazyengine.uci.bench import bench
from DeepCrazyhouse import TrainerAgent
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.table import to_int8
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.training.checkpoints import Checkpoints
from driving import TINY_RL, convert, invoke, read_games, settings_of, tiny_config, uci_moves
from evaluators import lively_model


class Arbitrary(ConstantEvaluator):
    """Its opinions vary with the position, and are made of exact arithmetic so that every processor shares them."""

    def __call__(self, planes, outputs):
        seeds = (planes[:, :12] > 0).reshape(len(planes), -1) @ np.arange(768) ** 2
        logits = (seeds[:, None] + np.arange(self.policy.size) ** 2) % 61 / 16
        return {"value_out": (seeds[:, None] % 97 - 48) / 64, "policy_out": logits}


def digest(arrays):
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()[:12]


def test_the_search_with_a_constant_evaluator():
    found = {name: bench(ConstantEvaluator(find_layout(None, name)), 200)[0][-8:] for name in VARIANTS}
    assert found == {
        "chess": "655f2439",
        "crazyhouse": "a5877d39",
        "kingofthehill": "f3c3dfbb",
        "3check": "da20584a",
        "antichess": "c99d7e90",
        "atomic": "4c8fcdb0",
        "horde": "596180a6",
        "racingkings": "878f30cb",
    }


def test_the_search_in_a_tree_that_fills_up():
    forest = Forest(Arbitrary(find_layout(None, "chess")), memory=1 << 20)
    forest.set_game(0, position_from_board(chess.Board()), [])
    forest.begin(0, 6000, multipv=4)
    forest.run()
    assert zlib.crc32(str([(line.moves, line.visits) for line in forest.lines(0, 20)]).encode()) == 4191363717


@pytest.mark.parametrize(("search", "signature"), [("gumbel", "8683050acdce"), ("puct", "322b5300f59d")])
def test_self_play(search, signature):
    config = SelfPlayConfig(search=search, simulations=16, fast_share=0.2, max_plies=80, cpu_count=1, seed=1)
    parts = []
    SelfPlay(config, "crazyhouse").play(
        Arbitrary(find_layout(None, "crazyhouse")), GameRequest("", [], parts.append, 6)
    )
    (games,) = parts
    assert digest([games.moves, games.results, games.evals, games.policy_moves, games.policy_weights]) == signature


def test_a_converted_dataset(data, pgn_file, tmp_path):
    """A part is named after the hash of its content."""
    assert [Dataset(data).fingerprint(split) for split in ("train", "val")] == ["281b6599be26bb55", "179fc2ba45f0bf44"]
    convert(pgn_file, tmp_path, format="planes", max_games=10)
    assert Dataset(tmp_path).fingerprint("train") == "4c40c024394bbed5"


def test_the_batches_of_a_run(data):
    dataset = Dataset(data)
    maker = BatchMaker(dataset.layout(), dataset.layout().policy())
    stream = BatchStream(dataset, dataset.parts("train"), maker, 512, seed=1, buffer_positions=4000, mirror=True)
    batches = [batch for batch, _ in itertools.islice(stream.batches(Cursor()), 30)]
    arrays = [(batch.planes, batch.policy_indices, batch.targets, batch.results, batch.plies_left) for batch in batches]
    assert digest(itertools.chain(*arrays)) == "465f93a5dd88"


def test_the_sparse_search():
    networks = {
        name: open_network(to_int8(lively_model(name, first_release=True), None).SerializeToString())
        for name in VARIANTS
    }
    networks["float32"] = open_network(lively_model(first_release=True).SerializeToString())
    assert {name: bench(network, 500)[0][-8:] for name, network in networks.items()} == {
        "chess": "25a28ed8",
        "crazyhouse": "e3ef43fe",
        "kingofthehill": "e3dc1e5b",
        "3check": "a95aff6b",
        "antichess": "9f8258f4",
        "atomic": "7348aadd",
        "horde": "84370b19",
        "racingkings": "b6a628ba",
        "float32": "ee91e282",
    }


def test_the_engine_in_a_sparse_tree_that_fills_up():
    with Engine("bundled:crazyhouse") as engine:
        engine.configure({"Hash": 1})
        infos = engine.analyse(CrazyhouseBoard(), chess.engine.Limit(nodes=30_000), multipv=4)
    assert zlib.crc32(str([(info["pv"], info["visits"]) for info in infos]).encode()) == 3491915323


@pytest.mark.parametrize(("nodes", "signature"), [(250, 3458126682), (1, 1690054544)])
def test_a_match(nodes, signature, tmp_path):
    model = "bundled:atomic"
    invoke("arena", model, model, "--games=6", "--nodes", nodes, "--nodes-b=8", "--pgn", tmp_path / "games.pgn")
    games = read_games((tmp_path / "games.pgn").read_text())
    assert zlib.crc32(str([uci_moves(game) for game in games]).encode()) == signature


def test_sparse_self_play(tmp_path):
    invoke("selfplay", "bundled:3check", "-o", tmp_path, "--games=6", *settings_of(seed=1, cpu_count=1, val_share=0))
    games = Dataset(tmp_path).games(*Dataset(tmp_path).parts())
    assert digest([games.moves, games.results, games.evals, games.policy_moves, games.policy_weights]) == "3da6cad1854d"


# Frameworks round differently on each kind of processor, so a hash of trained weights holds only where it was taken.
WEIGHTS = {
    "znver3 447e6835": {"train gluon": "b32e6e540725", "train pytorch": "06ea1d422d3d"},
    "znver5 1d191075": {
        "train gluon": "33fe52f9a79e",
        "train pytorch": "9ea83f310ba0",
        "sparse train": "42fe9b183a7d",
        "sparse rl": "c9b84178ee69",
        "convolutional rl": "d54970ec356c",
    },
}


def check_weights(name, arrays):
    features = llvmlite.binding.get_host_cpu_features().flatten()
    processor = f"{llvmlite.binding.get_host_cpu_name()} {zlib.crc32(features.encode()):08x}"
    found = digest(arrays[key] for key in sorted(arrays))
    if name not in WEIGHTS.get(processor, {}):
        pytest.skip(f"no hash of {name!r} is known for {processor!r}, where it is {found!r}")
    assert found == WEIGHTS[processor][name]


def test_a_short_training_run(framework, data, tmp_path):
    _, (_, metrics) = TrainerAgent(None, data, tiny_config(tmp_path, framework=framework)).train()
    assert metrics["policy_loss"] == pytest.approx(3.556, abs=0.01)
    check_weights(f"train {framework}", Checkpoints(tmp_path).newest().arrays)


def test_a_short_sparse_training_run(mx, data, tmp_path):
    result = invoke("train", data, "-o", tmp_path, "--config=sparse", "--steps=12", *settings_of(width=32, cpu_count=1))
    assert result["policy_loss"] == pytest.approx(2.599, abs=0.01)
    check_weights("sparse train", models.arrays(read_model(tmp_path)))


def test_a_short_sparse_run_of_rl(mx, tmp_path):
    settings = settings_of(width=32, simulations=8, games_per_generation=150, anchor_games=0, seed=1, cpu_count=1)
    result = invoke("rl", "-o", tmp_path, "--config=sparse", "--variant=3check", "--generations=2", *settings)
    assert result["samples"] == pytest.approx(2 * result["positions"], abs=2048)
    check_weights("sparse rl", models.arrays(read_model(tmp_path)))


def test_a_short_convolutional_run_of_rl(mx, tmp_path):
    result = invoke("rl", "-o", tmp_path, "--generations=1", *settings_of(**TINY_RL, seed=1, max_plies=30, gate="off"))
    assert result["games"] == 12
    check_weights("convolutional rl", models.arrays(read_model(tmp_path)))
