"""A network as the teacher."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.encoding.value import centipawns
from crazyengine.errors import InputError
from crazyengine.inference import POLICY, VALUE
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import BLACK
from DeepCrazyhouse.analysis.plots import check_picture, panels, save_picture
from DeepCrazyhouse.data.games import NO_RESULT, Games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.runtimes import LoadedModel, Runtime
from DeepCrazyhouse.teachers.relabelling import check_source, relabel
from DeepCrazyhouse.training.metrics import legal_log_chances
from DeepCrazyhouse.training.training_data import check_fit

_SMALLEST_WEIGHT = 0.001  # below 1 / MAX_MOVES, so that some move always stays
_GAMES_PER_PIECE, _POSITIONS_PLOTTED = 2000, 20_000


@kernel
def _list_moves(positions: Array, out: Array) -> None:
    """In the order of a batch's policy indices."""
    for row in range(len(positions)):
        legal_moves(positions[row], out[row])


def _label(network: LoadedModel, games: Games) -> Games:
    samples = samples_of(dataclasses.replace(games, masked=games.masked[:0]))
    scores, policies = list[int](), list[tuple[Array, Array]]()
    for batch in BatchMaker(network.layout, network.policy).in_order(samples):
        outputs, moves = network(batch.planes, [VALUE, POLICY]), np.zeros((len(batch.planes), MAX_MOVES), np.int16)
        chances, values = np.exp(legal_log_chances(outputs[POLICY], batch)), outputs[VALUE][:, 0]
        if not (np.isfinite(chances).all() and np.isfinite(values).all()):
            raise InputError("The network's output is not a number.")
        _list_moves(batch.positions, moves)
        chances[chances < _SMALLEST_WEIGHT] = 0
        chances /= chances.sum(axis=1, keepdims=True)
        policies += [
            (own[kept], row[kept]) for own, row in zip(moves, chances, strict=True) for kept in [row.nonzero()]
        ]
        scores += map(centipawns, np.where(batch.positions["side"] == BLACK, -values, values).tolist())
    return games.labelled(scores, policies)


def _plot_errors(network: LoadedModel, dataset: Dataset, picture: Path) -> dict[str, Any]:
    samples = dataset.sample_positions(split := dataset.first_split("val", "test", "train"), _POSITIONS_PLOTTED)
    policy, value = list[float](), list[float]()
    for batch in BatchMaker(network.layout, network.policy).in_order(samples):
        outputs = network(batch.planes, [VALUE, POLICY])
        policy += (-(batch.targets * legal_log_chances(outputs[POLICY], batch)).sum(axis=1)).tolist()
        value += (outputs[VALUE][:, 0] - batch.results)[batch.results != NO_RESULT].tolist()
    figure, row = panels("Policy: cross-entropy with the old label", "Value: prediction minus result", scale=1.2)
    for axes, errors, limits in zip(row, (policy, value), (None, (-2, 2)), strict=True):
        axes.hist(errors, 60, range=limits)
        axes.set_ylabel(f"{split} positions")
    return {
        "policy_loss": float(np.mean(policy)),
        "value_loss": float(np.mean(np.square(value))) if value else None,  # no game has a result to compare with
        "plot": save_picture(figure, picture),
    }


def distill(
    model: Path, data: Path, output: Path, picture: Path | None, runtime: Runtime, layout: str | None
) -> dict[str, Any]:
    picture, dataset, teacher = (
        check_picture(picture or output / "errors.png"),
        Dataset(data),
        read_model(model, layout=layout),
    )
    check_source(dataset, output)
    network = runtime.load(teacher, usable_cores())
    check_fit(network.layout, dataset)
    name, label = f"labelled by the network {models.fingerprint(teacher)}", functools.partial(_label, network)
    return relabel(dataset, output, name, label, _GAMES_PER_PIECE) | _plot_errors(network, dataset, picture)
