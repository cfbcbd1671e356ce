"""What CrazyAra's engine and its runtimes need of an exported model."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

from crazyengine.inference import Network
from crazyengine.kinds import find_layout
from DeepCrazyhouse.export.exporter import export_model
from DeepCrazyhouse.kinds.table import Architecture, build_network
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.verify import probe_inputs

IN_OPENVINO = """
import sys
import numpy as np
sys.modules["openvino.tools"] = None  # Its converter would send usage statistics.
import openvino
model = openvino.Core().compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
outputs = model(np.load("planes.npy"))
np.savez("outputs.npz", value_out=outputs[0], policy_out=outputs[1])
"""


@pytest.fixture
def model(tmp_path):
    onnx.save(build_network(Architecture(blocks=1, channels=8), find_layout("chess-v3")), tmp_path / "a.onnx")
    return tmp_path / "a.onnx"


def test_the_graph_has_no_shape_with_bounds_and_still_opens_here(model, tmp_path):
    (file,) = export_model(model, tmp_path / "out/net", format="crazyara")["files"]
    assert [list(node.attribute) for node in onnx.load(file).graph.node if node.op_type == "Shape"] == [[]]
    assert export_model(file, tmp_path / "again.onnx")["max_difference"] < 1e-4
    assert read_model(file).graph.output[1].name == "policy_out"


def test_a_stale_tensorrt_plan_is_named_and_kept(model, tmp_path, caplog):
    plan = tmp_path / "out/net-v3.0-bsize-16-fp16-0.trt"
    plan.parent.mkdir()
    plan.write_bytes(b"plan")
    export_model(model, tmp_path / "out/net", format="crazyara")
    assert str(plan) in caplog.text
    assert plan.read_bytes() == b"plan"


@pytest.mark.parametrize(("name", "warns"), [("net", True), ("net-v1.0", True), ("net-v3.0", False)])
def test_an_mxnet_pair_needs_its_version_in_its_name(model, tmp_path, caplog, name, warns):
    files = export_model(model, tmp_path / name, format="mxnet")["files"]
    assert files[1] == str(tmp_path / f"{name}-0000.params")
    assert ("a name like net-v3.0" in caplog.text) == warns


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="OpenVINO 2023.3 has no wheels for this Python")
def test_the_openvino_of_its_releases_computes_the_same(model, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path, "openvino==2023.3"]
    subprocess.run(install, check=True)
    planes = probe_inputs(find_layout("chess-v3"))[:4]
    np.save(tmp_path / "planes.npy", planes)
    dynamic = export_model(model, tmp_path / "dynamic/net", format="crazyara")["files"][0]
    fixed = export_model(model, tmp_path / "fixed/net", [4], format="crazyara")["files"][1]
    expected = Network(model)(planes)
    for file in (dynamic, fixed):
        subprocess.run([sys.executable, "-c", IN_OPENVINO, file], cwd=tmp_path, check=True)
        for name, values in np.load(tmp_path / "outputs.npz").items():
            np.testing.assert_allclose(values, expected[name], atol=1e-4)
