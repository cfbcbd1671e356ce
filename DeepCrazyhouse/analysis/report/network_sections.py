"""The parts of a report that try a network on games: calibration, int8, and sample boards."""

from pathlib import Path

import chess
import chess.pgn
import chess.svg
import chess.variant
import numpy as np
import onnx

from crazyengine.cores import usable_cores
from crazyengine.encoding.api import board_to_planes, policy_to_moves
from crazyengine.inference import POLICY, VALUE, Network
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.analysis.plots import new_figure
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import pgn_games
from DeepCrazyhouse.export.onnx_int8 import to_int8
from DeepCrazyhouse.export.speed import positions_per_second
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.provenance import metadata_of_file
from DeepCrazyhouse.training.metrics import MAIN_METRICS, PositionGroups, measure, nested
from DeepCrazyhouse.training.training_data import check_fit

_POSITIONS, _BINS, _BOARDS, _ARROWS = 8192, 10, 4, 3


def calibration(values: Array, results: Array) -> tuple[Array, Array, Array]:
    """For each tenth of the value's range that occurs: the mean value, the mean result, and the number of positions."""
    bins = np.clip((values + 1) / 2 * _BINS, 0, _BINS - 1).astype(int)
    counts = np.bincount(bins, minlength=_BINS)
    used = counts > 0
    predicted, actual = (np.bincount(bins, each, _BINS)[used] / counts[used] for each in (values, results))
    return predicted, actual, counts[used]


def _calibration_section(page: Page, values: Array, results: Array) -> None:
    page.section("Value calibration")
    finished = results != NO_RESULT
    if not finished.any():
        page.note("None of the games has a result.")
        return
    predicted, actual, counts = calibration(values[finished], results[finished])
    figure, (curve, spread) = new_figure("Mean result by predicted value", "Predicted values")
    curve.plot([-1, 1], [-1, 1], color="grey", linestyle="--")
    curve.plot(predicted, actual, color="C0")
    curve.scatter(predicted, actual, 10 + 150 * counts / counts.max())
    curve.set(xlabel="value", ylabel="result")
    spread.hist(values[finished], 40, range=(-1, 1))
    spread.set(xlabel="value", ylabel="positions")
    page.plot(figure)


def _show_board(page: Page, network: Network, game: chess.pgn.Game, share: float) -> None:
    moves, board = list(game.mainline_moves()), game.board()
    for move in moves[: int(share * len(moves))]:
        board.push(move)
    outputs = network(board_to_planes(board, layout=network.layout.name)[None])
    ranked, chances = policy_to_moves(board, np.exp(outputs[POLICY][0].astype(float) - outputs[POLICY].max()))
    top = list(zip(ranked, chances.tolist(), strict=True))[:_ARROWS]
    arrows = [chess.pgn.Arrow(m.from_square, m.to_square, color=f"#003088{70 + int(170 * p):02x}") for m, p in top]
    played = board.san(moves[len(board.move_stack)])
    caption = [
        f"{game.headers['White']} against {game.headers['Black']}, {game.headers['Result']}",
        f"{'White' if board.turn else 'Black'} played {played}; value {outputs[VALUE].item():+.2f}",
        ", ".join(f"{board.san(move)} {chance:.0%}" for move, chance in top),
    ]
    if isinstance(board, chess.variant.CrazyhouseBoard):
        held = f"{str(board.pockets[chess.WHITE]).upper()} {board.pockets[chess.BLACK]}"
        caption.append(f"In hand: {held.strip() or 'nothing'}")
    page.board(chess.svg.board(board, arrows=arrows, size=270), board.fen(), caption)


def model_sections(
    page: Page, model: onnx.ModelProto, int8_file: Path, dataset: Dataset, phase_definition: str
) -> None:
    """`int8_file` is used if it was made from this very model."""
    layout, split = models.layout_of(model), dataset.first_split("val", "test", "train")
    check_fit(layout, dataset)
    samples, stamps = dataset.sample_positions(split, _POSITIONS), models.metadata(model)
    small = read_model(int8_file) if metadata_of_file(int8_file).get("precision") == "int8" else None
    if small is None or any(models.metadata(small).get(key) != stamps.get(key) for key in ("steps", "generation")):
        small = to_int8(
            model, layout.encode(dataset.sample_positions(dataset.first_split("train", split), 1024).positions)
        )
    contents = {"float32": model.SerializeToString(), "int8": small.SerializeToString()}
    networks = [Network(content, usable_cores()) for content in contents.values()]
    batches = list(BatchMaker(layout, networks[0].policy).in_order(samples))
    values = np.concatenate([networks[0](batch.planes, [VALUE])[VALUE][:, 0] for batch in batches])
    _calibration_section(page, values, samples.results)

    scores = [
        nested(measure(network, batches, PositionGroups(dataset.variant, network.policy, phase_definition)))
        for network in networks
    ]
    speeds = positions_per_second([Network(content, 1) for content in contents.values()], batches[0].planes[:64], 0.5)
    page.section("float32 against int8")
    page.table(
        {
            "precision": name,
            "bytes": len(content),
            "positions/s on one thread": speed,
            **{m: own[m] for m in MAIN_METRICS},
        }
        for (name, content), speed, own in zip(contents.items(), speeds, scores, strict=True)
    )
    page.section("By kind of position")
    groups = {**scores[0].get("variants", {}), **scores[0]["phases"], "mate in one": scores[0].get("mate_in_one")}
    page.table({"kind": name, **figures} for name, figures in groups.items() if figures)
    page.note(f"These three sections are from {samples.size:,} {split} positions of {dataset.folder.name}.")
    if not dataset.positions_only and layout.variant != XIANGQI:
        page.section("Sample boards")
        games = dataset.games(dataset.parts(split)[-1], with_tags=True)
        rows = np.resize(np.random.default_rng(0).permutation(len(games)), _BOARDS)
        for i, game in enumerate(pgn_games(games.select(rows))):
            _show_board(page, networks[0], game, (i + 1) / (_BOARDS + 0.5))
