"""A network as the teacher: its policy and value become the labels of a copy of a dataset."""

import dataclasses
import functools
from pathlib import Path
from typing import TypedDict

import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.encoding.value import centipawns
from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY, VALUE, Evaluator
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import BLACK
from DeepCrazyhouse.analysis.plots import adopt_picture, check_picture, new_figure, save_picture
from DeepCrazyhouse.data.games import NO_RESULT, Games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.teachers.relabelling import MIN_PROBABILITY, LabellingResult, check_relabelling, relabel
from DeepCrazyhouse.training.metrics import legal_log_chances
from DeepCrazyhouse.training.training_data import check_fit

_PICTURE_FILE = "errors.png"
_GAMES_PER_CHUNK = 2000
_POSITIONS_PLOTTED = 20_000
_HISTOGRAM_BINS = 60


class TeacherErrors(TypedDict):
    """How far the network is from the dataset's old labels."""

    policy_loss: float | None  # None if no position has a move
    value_loss: float | None  # None if no game has a result
    plot: str


class DistillResult(LabellingResult, TeacherErrors):
    """What `distill` reports."""


@kernel
def _list_legal_moves(positions: Array, moves: Array) -> None:
    """Fill a row of `moves` for each position, in the order in which a batch lists the legal policy indices."""
    for row in range(len(positions)):
        legal_moves(positions[row], moves[row])


def _label_games(network: Evaluator, games: Games) -> Games:
    # Masked positions need a label too, since labels are stored for every move.
    samples = samples_of(dataclasses.replace(games, masked=games.masked[:0]))
    scores: list[int] = []
    policies: list[tuple[Array, Array]] = []
    for batch in BatchMaker(network.layout, network.policy).in_order(samples):
        outputs = network(batch.planes, [VALUE, POLICY])
        probabilities = np.exp(legal_log_chances(outputs[POLICY], batch))
        values = outputs[VALUE][:, 0]
        if not (np.isfinite(probabilities).all() and np.isfinite(values).all()):
            raise InputError("The network's output is not a number.")

        probabilities[probabilities < MIN_PROBABILITY] = 0
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        moves = np.zeros((len(batch.planes), MAX_MOVES), np.int16)
        _list_legal_moves(batch.positions, moves)
        for row in range(len(moves)):
            kept = np.flatnonzero(probabilities[row])
            policies.append((moves[row, kept], probabilities[row, kept]))

        values_for_white = np.where(batch.positions["side"] == BLACK, -values, values)
        scores += [centipawns(value) for value in values_for_white.tolist()]
    return games.labelled(scores, policies)


def _plot_errors(network: Evaluator, dataset: Dataset, picture: Path) -> TeacherErrors:
    split = dataset.first_split("val", "test", "train")
    samples = dataset.sample_positions(split, _POSITIONS_PLOTTED)
    policy_losses: list[float] = []
    value_errors: list[float] = []
    for batch in BatchMaker(network.layout, network.policy).in_order(samples):
        outputs = network(batch.planes, [VALUE, POLICY])
        cross_entropies = -(batch.targets * legal_log_chances(outputs[POLICY], batch)).sum(axis=1)
        policy_losses += cross_entropies[batch.targets.any(axis=1)].tolist()
        differences = outputs[VALUE][:, 0] - batch.results
        value_errors += differences[batch.results != NO_RESULT].tolist()

    figure, (policy_axes, value_axes) = new_figure(
        "Policy: cross-entropy with the old label", "Value: prediction minus result", scale=1.2
    )
    policy_axes.hist(policy_losses, _HISTOGRAM_BINS)
    policy_axes.set_ylabel(f"{split} positions")
    value_axes.hist(value_errors, _HISTOGRAM_BINS, range=(-2, 2))
    value_axes.set_ylabel(f"{split} positions")
    return TeacherErrors(
        policy_loss=float(np.mean(policy_losses)) if policy_losses else None,
        value_loss=float(np.mean(np.square(value_errors))) if value_errors else None,
        plot=save_picture(figure, picture),
    )


def distill(
    model: Path, data: Path, output: Path, picture: Path | None, runtime: Runtime, layout: str | None
) -> DistillResult:
    """Copy `data` to `output` with the model's labels, and plot the model's errors against the old labels."""
    if is_record(output / MANIFEST, Manifest):
        adopt_picture(output / _PICTURE_FILE)
    picture = check_picture(picture or output / _PICTURE_FILE)
    dataset = Dataset(data)
    teacher = read_model(model, layout=layout)
    check_relabelling(dataset, output)
    network = runtime.load(teacher, usable_cores())
    check_fit(network.layout, dataset)
    source_name = f"labelled by the network {models.fingerprint(teacher)}"
    counts = relabel(dataset, output, source_name, functools.partial(_label_games, network), _GAMES_PER_CHUNK)
    return {**counts, **_plot_errors(network, dataset, picture)}
