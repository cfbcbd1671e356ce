"""Exported and quantized models, against ONNX Runtime and the trainer."""

from unittest import mock

import chess
import numpy as np
import onnx
import onnxruntime
import pytest

from crazyengine.errors import WorkFailedError
from crazyengine.inference import Network
from DeepCrazyhouse import InputError, board_to_planes, policy_to_best_move, quantize_model
from DeepCrazyhouse.export.exporter import export_model
from DeepCrazyhouse.kinds.table import Architecture, build_network
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.mxnet import pair, to_onnx
from DeepCrazyhouse.nets.verify import write_checked
from DeepCrazyhouse.training.evaluation import evaluate_model
from driving import STORED, convert, overall, stored_games


def quantized_convolutions(path):
    graph = onnx.load(path).graph
    dequantized = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    return {node.name for node in graph.node if node.op_type == "Conv" and node.input[1] in dequantized}


def test_evaluation_equals_a_users_own_count_with_onnx_runtime(run, data):
    session = onnxruntime.InferenceSession(run / "model.onnx")
    assert [port.name for port in session.get_outputs()][:2] == ["value_out", "policy_out"]
    assert session.get_inputs()[0].shape == ["batch_size", 80, 8, 8]
    hits = []
    errors = []
    for game in stored_games(data, "val"):
        board = game.board()
        white_result = {"1-0": 1, "0-1": -1, "1/2-1/2": 0}[game.headers["Result"]]
        for move in game.mainline_moves():
            value, logits = session.run(["value_out", "policy_out"], {"data": board_to_planes(board)[None]})
            hits.append(policy_to_best_move(board, np.exp(logits[0]))[0] == move)
            result = white_result if board.turn == chess.WHITE else -white_result
            errors.append((value.item() - result) ** 2)
            board.push(move)
    metrics = evaluate_model(run, data)
    assert metrics["positions"] == len(hits)
    assert metrics["policy_acc"] == pytest.approx(np.mean(hits), abs=2e-3)
    assert metrics["value_loss"] == pytest.approx(np.mean(errors), abs=2e-3)
    assert metrics["policy_acc"] > 0.2


def test_fixed_batch_sizes(run, data, tmp_path):
    report = export_model(run, tmp_path / "net.onnx", [1, 7])
    assert report["files"] == [str(tmp_path / f"net-bsize-{size}.onnx") for size in (1, 7)]
    fixed = tmp_path / "net-bsize-7.onnx"
    assert onnxruntime.InferenceSession(fixed).get_inputs()[0].shape[0] == 7
    assert overall(evaluate_model(fixed, data)) == pytest.approx(overall(evaluate_model(run, data)), abs=1e-3)
    export_model(fixed, tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == (run / "model.onnx").read_bytes()


def test_a_pair_is_read_and_converted_once(tmp_path):
    _, params = export_model(STORED / "run", tmp_path / "net", format="mxnet")["files"]
    with (
        mock.patch.object(pair, "_unpack_arrays", wraps=pair._unpack_arrays) as reader,
        mock.patch.object(to_onnx, "_SymbolConverter", wraps=to_onnx._SymbolConverter) as converter,
    ):
        export_model(params, tmp_path / "net.onnx", [1, 2])
    assert reader.call_count == 1
    assert converter.call_count == 1


def test_float16_is_half_the_size_and_as_good(run, data, tmp_path):
    export_model(run, tmp_path / "half.onnx", precision="float16")
    half = read_model(tmp_path / "half.onnx")
    assert models.metadata(half)["precision"] == "float16"
    assert {models.arrays(half)[name].dtype.name for name in models.learned_names(half)} == {"float16"}
    assert overall(evaluate_model(tmp_path / "half.onnx", data)) == pytest.approx(
        overall(evaluate_model(run, data)), abs=5e-3
    )


@pytest.mark.parametrize("error", [0.1, float("nan")])
def test_a_file_that_differs_from_the_trainer_is_not_written(run, tmp_path, error):
    planes = np.zeros((1, 80, 8, 8), np.float32)
    expected = Network(run)(planes)
    expected["value_out"] += error
    with pytest.raises(WorkFailedError, match="value_out differs"):
        write_checked(read_model(run), tmp_path / "a.onnx", planes, expected)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("calibration", ["minmax", pytest.param("entropy", marks=pytest.mark.slow)])
def test_int8_is_smaller_and_nearly_as_good(run, data, tmp_path, calibration):
    report = quantize_model(run, data, tmp_path / "q.onnx", calibration, calibration_positions=256)
    assert quantized_convolutions(tmp_path / "q.onnx") >= {"stem", "block0.conv1", "policy.map"}
    assert report["int8"]["bytes"] == (tmp_path / "q.onnx").stat().st_size < report["float32"]["bytes"]
    assert report["int8"]["policy_loss"] == pytest.approx(evaluate_model(tmp_path / "q.onnx", data)["policy_loss"])
    assert report["int8"]["policy_loss"] == pytest.approx(report["float32"]["policy_loss"], abs=0.03)


@pytest.mark.parametrize("model_type", ["resnet", "risev2", "risev3"])
def test_every_architecture_quantizes(data, run, tmp_path, model_type):
    model = build_network(Architecture(model_type=model_type, blocks=2, channels=16), Network(run).layout)
    onnx.save(model, tmp_path / "a.onnx")
    report = quantize_model(tmp_path / "a.onnx", data, tmp_path / "q.onnx", calibration_positions=64)
    assert len(quantized_convolutions(tmp_path / "q.onnx")) >= 8
    assert report["int8"]["policy_loss"] == pytest.approx(report["float32"]["policy_loss"], abs=0.01)


def test_layers_can_be_excluded(run, data, tmp_path):
    quantize_model(run, data, tmp_path / "q.onnx", exclude=["stem", "policy.*", "value"], calibration_positions=64)
    assert quantized_convolutions(tmp_path / "q.onnx") == {"block0.conv1", "block0.conv2"}
    with pytest.raises(InputError, match="Did you mean 'stem'"):
        quantize_model(run, data, tmp_path / "q.onnx", exclude=["stemm"])


def test_mismatches_are_refused(run, data, tmp_path):
    (tmp_path / "a.pgn").write_text("1. e4 1-0")
    convert(tmp_path / "a.pgn", tmp_path / "chess")
    with pytest.raises(InputError, match=r"for crazyhouse, but .* holds chess"):
        evaluate_model(run, tmp_path / "chess")
    with pytest.raises(InputError, match="would be lost"):
        quantize_model(run, data, run / "model.onnx")
    model = read_model(run)
    models.set_metadata(model, format_version="99")
    with pytest.raises(InputError, match="format version 99"):
        Network(model.SerializeToString())
