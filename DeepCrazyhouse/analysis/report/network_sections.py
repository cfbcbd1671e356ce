"""The sections of a report that try a network on games: value calibration, int8, and sample boards."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import chess
import chess.pgn
import chess.svg
import chess.variant
import numpy as np
import onnx

from crazyengine.cores import usable_cores
from crazyengine.evaluation.boards import evaluate_board
from crazyengine.evaluation.loading import open_network
from crazyengine.interfaces import VALUE, Evaluator
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.analysis.plots import new_figure
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import pgn_games
from DeepCrazyhouse.export.speed import positions_per_second
from DeepCrazyhouse.kinds.table import to_int8
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import metadata_of_file, read_model
from DeepCrazyhouse.training.metrics import MAIN_METRICS, PositionGroups, measure, nested
from DeepCrazyhouse.training.training_data import check_fit

_POSITIONS = 8192
_INT8_CALIBRATION_POSITIONS = 1024
_VALUE_BINS = 10
_TIMED_BATCH_SIZE = 64
_TIMED_SECONDS = 0.5
_BOARDS = 4
_BOARD_PIXELS = 270
_ARROWS = 3


def value_calibration(values: Array, results: Array) -> tuple[Array, Array, Array]:
    """Return the mean value, the mean result and the count of positions in each occupied tenth of the value's range.

    For a calibrated network the two means are equal.
    """
    bins = np.clip((values + 1) / 2 * _VALUE_BINS, 0, _VALUE_BINS - 1).astype(int)
    counts = np.bincount(bins, minlength=_VALUE_BINS)
    value_sums = np.bincount(bins, weights=values, minlength=_VALUE_BINS)
    result_sums = np.bincount(bins, weights=results, minlength=_VALUE_BINS)
    used = counts > 0
    return value_sums[used] / counts[used], result_sums[used] / counts[used], counts[used]


def _add_calibration_section(page: Page, values: Array, results: Array) -> None:
    page.section("Value calibration")
    has_result = results != NO_RESULT
    if not has_result.any():
        page.note("None of the games has a result.")
        return
    mean_values, mean_results, positions = value_calibration(values[has_result], results[has_result])
    figure, (curve_axes, histogram_axes) = new_figure("Mean result by predicted value", "Predicted values")
    curve_axes.plot([-1, 1], [-1, 1], color="grey", linestyle="--")
    curve_axes.plot(mean_values, mean_results, color="C0")
    dot_sizes = 10 + 150 * positions / positions.max()
    curve_axes.scatter(mean_values, mean_results, dot_sizes)
    curve_axes.set(xlabel="value", ylabel="result")
    histogram_axes.hist(values[has_result], bins=40, range=(-1, 1))
    histogram_axes.set(xlabel="value", ylabel="positions")
    page.plot(figure)


def stored_int8_version(model: onnx.ModelProto, int8_file: Path) -> onnx.ModelProto | None:
    """Return the model in `int8_file`, if that was made from this very model."""
    metadata = models.metadata(model)
    stored = metadata_of_file(int8_file)
    is_same_network = all(stored.get(key) == metadata.get(key) for key in ("steps", "generation"))
    return read_model(int8_file) if stored.get("precision") == "int8" and is_same_network else None


def _int8_version(model: onnx.ModelProto, int8_file: Path, dataset: Dataset, split: str) -> onnx.ModelProto:
    """Return the model's stored int8 version, or else quantize it now."""
    if stored := stored_int8_version(model, int8_file):
        return stored
    samples = dataset.sample_positions(dataset.first_split("train", split), _INT8_CALIBRATION_POSITIONS)
    return to_int8(model, models.layout_of(model).encode(samples.positions))


def _add_precision_section(
    page: Page, onnx_bytes: Mapping[str, bytes], metrics: Mapping[str, Mapping[str, Any]], inputs: Array
) -> None:
    """Add a table of size, speed and accuracy. `onnx_bytes` and `metrics` both have an entry for each precision."""
    one_thread_networks = [open_network(content, threads=1) for content in onnx_bytes.values()]
    speeds = positions_per_second(one_thread_networks, inputs[:_TIMED_BATCH_SIZE], _TIMED_SECONDS)
    rows = []
    for precision, speed in zip(onnx_bytes, speeds, strict=True):
        row = {"precision": precision, "bytes": len(onnx_bytes[precision]), "positions/s on one thread": speed}
        rows.append(row | {name: metrics[precision][name] for name in MAIN_METRICS})
    page.section("float32 against int8")
    page.table(rows)


def _add_position_kinds_section(page: Page, metrics: Mapping[str, Any]) -> None:
    by_kind = {**metrics.get("variants", {}), **metrics["phases"], "mate in one": metrics.get("mate_in_one")}
    page.section("By kind of position")
    page.table({"kind": kind, **kind_metrics} for kind, kind_metrics in by_kind.items() if kind_metrics)


def _arrow(move: chess.Move, probability: float) -> "chess.pgn.Arrow":
    """Return a blue arrow whose opacity grows with the move's probability."""
    opacity = 70 + int(170 * probability)
    module: Any = chess.pgn if hasattr(chess.pgn, "Arrow") else chess.svg  # python-chess 2.0 moved the class.
    arrow: chess.pgn.Arrow = module.Arrow(move.from_square, move.to_square, color=f"#003088{opacity:02x}")
    return arrow


def _add_board(page: Page, network: Evaluator, game: chess.pgn.Game, progress: float) -> None:
    """Show the network's favourite moves in the position after the share `progress` of a game's moves."""
    game_moves = list(game.mainline_moves())
    ply = int(progress * len(game_moves))
    board = game.board()
    for move in game_moves[:ply]:
        board.push(move)

    evaluation = evaluate_board(network, board)
    favourites = list(zip(evaluation.moves, evaluation.priors.tolist(), strict=True))[:_ARROWS]

    side = chess.COLOR_NAMES[board.turn].capitalize()
    action = f"played {board.san(game_moves[ply])}" if game_moves else "to move"
    caption = [
        f"{game.headers['White']} against {game.headers['Black']}, {game.headers['Result']}",
        f"{side} {action}; value {evaluation.value:+.2f}",
        ", ".join(f"{board.san(move)} {probability:.0%}" for move, probability in favourites),
    ]
    if isinstance(board, chess.variant.CrazyhouseBoard):
        pockets = f"{str(board.pockets[chess.WHITE]).upper()} {board.pockets[chess.BLACK]}"
        caption.append(f"In hand: {pockets.strip() or 'nothing'}")
    arrows = [_arrow(move, probability) for move, probability in favourites]
    page.board(chess.svg.board(board, arrows=arrows, size=_BOARD_PIXELS), fen=board.fen(), caption=caption)


def _add_boards_section(page: Page, network: Evaluator, dataset: Dataset, split: str) -> None:
    page.section("Sample boards")
    games = dataset.games(dataset.parts(split)[-1], with_tags=True)
    shuffled_rows = np.random.default_rng(0).permutation(len(games))
    rows = np.resize(shuffled_rows, _BOARDS)  # This repeats games if there are too few.
    for number, game in enumerate(pgn_games(games.select(rows)), start=1):
        # Each board comes from later in its game than the one before.
        _add_board(page, network, game, progress=number / (_BOARDS + 0.5))


def add_network_sections(
    page: Page, model: onnx.ModelProto, int8_file: Path, dataset: Dataset, phase_definition: str
) -> None:
    """Try a float32 model and its int8 version on the dataset, on held-out games if it has any."""
    layout = models.layout_of(model)
    split = dataset.first_split("val", "test", "train")
    check_fit(layout, dataset)
    samples = dataset.sample_positions(split, _POSITIONS)
    onnx_bytes = {
        "float32": model.SerializeToString(),
        "int8": _int8_version(model, int8_file, dataset, split).SerializeToString(),
    }
    networks = {precision: open_network(content, usable_cores()) for precision, content in onnx_bytes.items()}
    float32_network = networks["float32"]
    batches = list(BatchMaker(layout, float32_network.policy).in_order(samples))

    values = np.concatenate([float32_network(batch.planes, [VALUE])[VALUE][:, 0] for batch in batches])
    _add_calibration_section(page, values, samples.results)

    groups = PositionGroups(dataset.variant, phase_definition)
    metrics = {precision: nested(measure(network, batches, groups)) for precision, network in networks.items()}
    _add_precision_section(page, onnx_bytes, metrics, batches[0].planes)
    _add_position_kinds_section(page, metrics["float32"])
    page.note(f"These three sections are from {samples.size:,} {split} positions of {dataset.folder.name}.")

    if not dataset.positions_only and layout.variant != XIANGQI:
        _add_boards_section(page, float32_network, dataset, split)
