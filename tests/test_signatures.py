"""Signatures of what the product computes. A change that is meant to alter nothing must leave them as they are."""

import hashlib
import itertools
import zlib

import chess
import llvmlite.binding
import numpy as np
import pytest

from crazyengine.encoding.layouts import find_layout
from crazyengine.rules.boards import position_from_board
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import ConstantEvaluator, Forest
from crazyengine.uci.bench import bench
from DeepCrazyhouse import TrainerAgent
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.training.checkpoints import Checkpoints
from driving import convert, tiny_config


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


@pytest.mark.parametrize(("search", "signature"), [("gumbel", "44dfbfa8440d"), ("puct", "322b5300f59d")])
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


# Frameworks round differently on each kind of processor, so the weights' hash holds only where it was taken.
TRAINING = {
    "gluon": {"policy_loss": 3.556, "hashes": {"znver3 447e6835": "b32e6e540725"}},
    "pytorch": {"policy_loss": 3.556, "hashes": {"znver3 447e6835": "06ea1d422d3d"}},
}


def test_a_short_training_run(framework, data, tmp_path):
    _, (_, metrics) = TrainerAgent(None, data, tiny_config(tmp_path, framework=framework)).train()
    assert metrics["policy_loss"] == pytest.approx(TRAINING[framework]["policy_loss"], abs=0.01)
    arrays = Checkpoints(tmp_path).newest().arrays
    features = llvmlite.binding.get_host_cpu_features().flatten()
    processor = f"{llvmlite.binding.get_host_cpu_name()} {zlib.crc32(features.encode()):08x}"
    if known := TRAINING[framework]["hashes"].get(processor):
        assert digest(arrays[name] for name in sorted(arrays)) == known
