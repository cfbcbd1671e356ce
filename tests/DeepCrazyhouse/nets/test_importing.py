"""Networks from CrazyAra, and for its engine."""

import json
import re
import sys
import warnings

import chess.engine
import chess.variant
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

from crazyengine.inference import Network
from crazyengine.kinds import find_layout
from DeepCrazyhouse import InputError, TrainerAgent, quantize_model
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_arena
from DeepCrazyhouse.export.exporter import export_model
from DeepCrazyhouse.kinds.table import Architecture, build_network
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.verify import probe_inputs, run_model
from DeepCrazyhouse.ownership import FILE_LIST
from DeepCrazyhouse.training.evaluation import evaluate_model
from driving import STORED, export_by_tracing, first_batch, tiny_config

ENGINE = [sys.executable, "-c", "from DeepCrazyhouse.cli.uci import main; main()"]


class Rise(nn.Module):
    """Like CrazyAra's PyTorch networks, this has views, an expansion, a 1-D convolution and a value from WDL."""

    def __init__(self, planes):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(planes, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.Hardswish())
        self.squeeze = nn.Sequential(nn.Linear(16, 8, bias=False), nn.ReLU6(), nn.Linear(8, 16, bias=False))
        self.excite = nn.Sequential(nn.Conv1d(16, 16, 3, padding=1), nn.Hardsigmoid())
        self.policy = nn.Conv2d(16, 81, 3, padding=1, bias=False)
        self.wdl = nn.Linear(1024, 3)

    def forward(self, x):
        x = self.stem(x)
        rows, channels, _, _ = x.size()
        gate = self.squeeze(nn.functional.adaptive_avg_pool2d(x, 1).view(rows, channels))
        x = x + x * self.excite(gate.unsqueeze(-1)).view(rows, channels, 1, 1).expand_as(x)
        loss, _, win = torch.split(self.wdl(x.view(-1, 1024)).softmax(1), 1, dim=1)
        return -loss + win, self.policy(x).view(-1, 5184)


def export_from_pytorch(path, planes=34, rows=None, opset=13, names=("value_out", "policy_out")):
    torch.manual_seed(0)
    net = Rise(planes).eval()
    axes = None if rows else {name: {0: "batch_size"} for name in ("data", *names)}
    with warnings.catch_warnings(action="ignore"):
        example = torch.zeros(rows or 1, planes, 8, 8)
        options = {"input_names": ["data"], "output_names": list(names), "dynamic_axes": axes, "opset_version": opset}
        export_by_tracing(net, example, path, **options)
    return net


@pytest.mark.parametrize(
    ("rows", "opset", "names"), [(None, 14, ("value_out", "policy_out")), (1, 11, ("b", "a")), (8, 18, ("x", "y"))]
)
def test_a_pytorch_export_is_evaluated_quantized_and_fine_tuned(data, tmp_path, rows, opset, names, framework):
    path = tmp_path / "model-1.2-v1.0.onnx"
    net = export_from_pytorch(path, rows=rows, opset=opset, names=names)
    model = read_model(path)
    planes = probe_inputs(find_layout("crazyhouse-v1"))
    for ours, theirs in zip(run_model(model, planes).values(), net(torch.tensor(planes)), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)
    before = evaluate_model(path, data, max_positions=300)["policy_loss"]
    TrainerAgent(path, data, tiny_config(tmp_path / "run", total_it=25, max_lr=3e-3, framework=framework)).train()
    assert evaluate_model(tmp_path / "run", data, max_positions=300)["policy_loss"] < before - 0.02
    tuned = models.arrays(read_model(tmp_path / "run"))
    start = models.arrays(model)
    assert sum((tuned[name] != start[name]).any() for name in start) == 9  # all of its weights and biases
    if framework == "pytorch":
        report = quantize_model(path, data, tmp_path / "q.onnx", calibration_positions=64, threads=1)
        assert report["int8"]["policy_loss"] == pytest.approx(report["float32"]["policy_loss"], abs=0.01)


@pytest.mark.parametrize(
    ("planes", "name", "layout", "expected"),
    [
        (34, "net.onnx", None, "^crazyhouse-v1$"),
        (64, "net-v3.0-bsize-1.onnx", None, "^crazyhouse-v3$"),
        (64, "net.onnx", None, "fits crazyhouse-attacks and crazyhouse-v3. Name its layout with --layout"),
        (64, "net.onnx", "crazyara", "^crazyhouse-v3$"),
        (51, "net-v1.0.onnx", None, "fits crazyhouse-v2, but its name says version 1.0"),
        (51, "net-v1.0.onnx", "crazyhouse-v2", "^crazyhouse-v2$"),
        (34, "net.onnx", "chess-v3", "fits crazyhouse-v1, not chess-v3"),
        (52, "net.onnx", None, "fits none of the layouts"),
    ],
)
def test_the_layout_comes_from_shapes_name_or_option(tmp_path, planes, name, layout, expected):
    export_from_pytorch(tmp_path / name, planes)
    try:
        found = models.layout_of(read_model(tmp_path / name, layout=layout)).name
    except InputError as error:
        found = str(error)
    assert re.search(expected, found)


def test_the_family_name_fits_any_of_crazyaras_versions(tmp_path):
    config = tiny_config(tmp_path, layout="crazyara")
    model = build_network(tiny_config(tmp_path), find_layout("crazyhouse-v3"))
    assert config.of_model(model)["layout"] == "crazyhouse-v3"


def test_foreign_models_play_in_the_engine_and_the_arena(tmp_path):
    _, params = export_model(STORED / "run", tmp_path / "net", format="mxnet")["files"]
    bare = read_model(STORED / "run")  # Its shapes fit two layouts.
    del bare.metadata_props[:]
    onnx.save(bare, tmp_path / "bare.onnx")
    players = [PlayerSpec(name, 4, layout="attacks") for name in (params, str(tmp_path / "bare.onnx"))]
    assert run_arena(players, MatchSettings(games=4, workers=1))["pairs"] == [0, 0, 2, 0, 0]  # the same player twice
    with chess.engine.SimpleEngine.popen_uci([*ENGINE, "--model", params], timeout=300) as engine:
        board = chess.variant.CrazyhouseBoard()
        limit = chess.engine.Limit(nodes=1)
        assert engine.options["UCI_Variant"].default == "crazyhouse"
        first = engine.play(board, limit).move
        engine.configure({"Model": str(tmp_path / "bare.onnx"), "Layout": "crazyhouse-attacks"})
        assert engine.play(board, limit).move == first != chess.Move.null()


@pytest.mark.parametrize(
    ("layout", "sizes", "names"),
    [
        ("crazyhouse-v1", (), ["net-v1.0.onnx"]),
        ("chess-v2", (16,), ["net-v2.8-bsize-1.onnx", "net-v2.8-bsize-16.onnx"]),
        ("lichess-v3", (), ["net-v3.0.onnx"]),
        ("xiangqi-v1", (), ["net-v1.0.onnx"]),
    ],
)
def test_exports_for_crazyaras_engine(tmp_path, layout, sizes, names):
    model = build_network(Architecture(blocks=1, channels=8), find_layout(layout))
    onnx.save(model, tmp_path / "a.onnx")
    export_model(tmp_path / "a.onnx", tmp_path / "out/net.onnx", sizes, "crazyara")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [FILE_LIST, *names]
    session = onnxruntime.InferenceSession(tmp_path / "out" / names[0])
    planes = probe_inputs(find_layout(layout))[-1:]
    assert [port.name for port in session.get_outputs()] == ["value_out", "policy_out"]
    assert session.get_inputs()[0].shape[0] == (1 if sizes else "batch_size")
    np.testing.assert_allclose(
        session.run(None, {"data": planes})[1], run_model(model, planes)["policy_out"], atol=1e-5
    )
    bare = onnx.load(tmp_path / "out" / names[-1])
    del bare.metadata_props[:]
    onnx.save(bare, tmp_path / names[-1])
    again = read_model(tmp_path / names[-1])
    assert models.layout_of(again).name == layout
    assert models.port_shapes(again)["data"][0] == "batch_size"


@pytest.mark.parametrize("layout", ["crazyhouse-attacks", "lichess-v1"])
def test_a_layout_that_its_engine_lacks_is_refused(tmp_path, layout):
    onnx.save(build_network(Architecture(blocks=1, channels=8), find_layout(layout)), tmp_path / "a.onnx")
    with pytest.raises(InputError, match=f"lacks the layout {layout}. Train with --layout .*lichess-v2"):
        export_model(tmp_path / "a.onnx", tmp_path / "out/net", format="crazyara")


@pytest.mark.parametrize("masked", [True, False])
def test_exporting_a_masked_run_for_its_engine_warns(data, tmp_path, caplog, masked):
    config = tiny_config(tmp_path / "run", layout="crazyhouse-v1", total_it=1, mask_illegal_moves=masked)
    TrainerAgent(None, data, config).train()
    export_model(tmp_path / "run", tmp_path / "out/net", format="crazyara")
    assert ("mask_illegal_moves=false" in caplog.text) == masked


@pytest.mark.slow
def test_mxnets_int8_loads_in_mxnet_and_is_nearly_as_good(run, data, tmp_path, mx):
    report = quantize_model(run, data, tmp_path / "net", calibration_positions=128, format="mxnet", exclude=["stem"])
    assert report["file"] == str(tmp_path / "net-int8-0000.params")
    assert report["calibration"] == "entropy"
    assert report["float32"]["policy_loss"] == pytest.approx(evaluate_model(run, data)["policy_loss"], abs=1e-4)
    assert report["int8"]["policy_loss"] == pytest.approx(report["float32"]["policy_loss"], abs=0.05)
    symbol, arg, aux = mx.model.load_checkpoint(str(tmp_path / "net-int8"), 0)
    assert sum(node.get("attrs", {}).get("quantized") == "true" for node in json.loads(symbol.tojson())["nodes"]) >= 4
    planes = first_batch(data, 8)[1].planes
    value, policy = symbol.bind(mx.cpu(), arg | {"data": mx.nd.array(planes)}, aux_states=aux).forward()
    assert np.corrcoef(policy.asnumpy().ravel(), Network(run)(planes)["policy_out"].ravel())[0, 1] > 0.99
    assert value.shape == (8, 1)


@pytest.mark.usefixtures("mx")
@pytest.mark.slow
@pytest.mark.parametrize("net", ["alphazero_flat", "risev2", "risev3_wdl"])
def test_its_mxnet_networks_quantize_both_ways(corpus, data, tmp_path, net):
    for format, output in (("mxnet", "q"), ("onnx", "q.onnx")):
        params = corpus / f"crazyara/golden/mxnet_{net}-0000.params"
        report = quantize_model(params, data, tmp_path / output, calibration_positions=64, threads=1, format=format)
        assert report["int8"]["policy_loss"] == pytest.approx(report["float32"]["policy_loss"], rel=0.05)
