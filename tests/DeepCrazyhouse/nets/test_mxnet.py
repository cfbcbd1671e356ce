"""MXNet's model files, against CrazyAra's outputs and against MXNet itself."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest

from crazyengine.inference import Network
from crazyengine.kinds import find_layout
from DeepCrazyhouse import InputError, TrainerAgent, convert_mxnet_model_to_onnx, import_mxnet
from DeepCrazyhouse.export.exporter import export_model
from DeepCrazyhouse.kinds.convolutional.from_to_policy import split_policy
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.mxnet.from_onnx import onnx_to_pair
from DeepCrazyhouse.nets.mxnet.pair import read_pair, write_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.nets.verify import probe_inputs, run_model
from DeepCrazyhouse.runtimes import Runtime
from driving import backend_for, cli, invoke, tiny_config, without

GOLDEN = ["alphazero_flat", "risev2", "risev3", "risev3_wdl"]


def golden_files(corpus, net, folder):
    for path in (corpus / "crazyara/golden").glob(f"mxnet_{net}-*"):
        shutil.copyfile(path, folder / path.name)
    truth = np.load(corpus / f"crazyara/golden/mxnet_{net}_io.npz")
    return folder / f"mxnet_{net}-symbol.json", folder / f"mxnet_{net}-0000.params", truth


def check_golden(outputs, truth):
    assert {f"{name}_output" for name in outputs} == {key for key in truth if key.endswith("_out_output")}
    for name, values in outputs.items():
        np.testing.assert_allclose(values, truth[f"{name}_output"], rtol=0, atol=1e-4)


@pytest.mark.parametrize("net", GOLDEN)
def test_crazyaras_networks_convert_and_come_back(corpus, net, tmp_path):
    _, params, truth = golden_files(corpus, net, tmp_path)
    export_model(params, tmp_path / "a.onnx")
    network = Network(tmp_path / "a.onnx")
    assert network.layout.name == "crazyhouse-v1"
    check_golden(network(truth["data"]), truth)
    check_golden(Runtime("cpu", "pytorch").load(params)(truth["data"]), truth)
    export_model(tmp_path / "a.onnx", tmp_path / "back", format="mxnet")
    check_golden(run_model(read_model(tmp_path / "back-0000.params"), truth["data"]), truth)


@pytest.mark.slow
def test_converting_needs_no_mxnet(corpus, tmp_path):
    _, params, truth = golden_files(corpus, "risev3", tmp_path)
    cli("export", params, "-o", tmp_path / "a.onnx", command=without("mxnet"))
    check_golden(Network(tmp_path / "a.onnx")(truth["data"]), truth)


def test_crazyaras_function_writes_a_file_for_each_batch_size(corpus, tmp_path):
    symbol, params, truth = golden_files(corpus, "risev3_wdl", tmp_path)
    convert_mxnet_model_to_onnx(symbol, params, ["value_out_output", "policy_out_output"], (34, 8, 8), (1, 4), True)
    for size in (1, 4):
        session = onnxruntime.InferenceSession(tmp_path / f"mxnet_risev3_wdl-0000-bsize-{size}.onnx")
        assert session.get_inputs()[0].shape == [size, 34, 8, 8]
        value, policy = session.run(None, {"data": truth["data"][:size]})
        np.testing.assert_allclose(value, truth["value_out_output"][:size], atol=1e-4)
        np.testing.assert_allclose(policy, truth["policy_out_output"][:size], atol=1e-4)
    with pytest.raises(InputError, match="Did you mean 'value_out_output'"):
        convert_mxnet_model_to_onnx(symbol, params, ["valu_out_output", "policy_out_output"])


@pytest.mark.parametrize("net", ["risev3", "risev3_wdl"])
def test_crazyaras_networks_can_be_fine_tuned(corpus, net, data, tmp_path, framework):
    _, params, _ = golden_files(corpus, net, tmp_path)
    before = models.arrays(read_model(params))
    TrainerAgent(params, data, tiny_config(tmp_path / "run", total_it=3, max_lr=1e-3, framework=framework)).train()
    tuned = read_model(tmp_path / "run")
    assert sum((models.arrays(tuned)[name] != before[name]).any() for name in models.learned_names(tuned)) > 20


def test_an_exported_pair_loads_in_gluon_and_stays_the_same_network(run, tmp_path, mx):
    symbol, params = invoke("export", run, "-o", tmp_path / "net", "--format", "mxnet")["files"]
    assert symbol == str(tmp_path / "net-symbol.json")
    assert params == str(tmp_path / "net-0000.params")
    network = Network(run)
    planes = probe_inputs(network.layout)
    block = mx.gluon.SymbolBlock.imports(symbol, ["data"], params)
    for ours, theirs in zip(network(planes).values(), block(mx.nd.array(planes)), strict=True):
        np.testing.assert_allclose(theirs.asnumpy(), ours, atol=1e-4)
    block.export(str(tmp_path / "again"))
    again = read_model(tmp_path / "again-0000.params")
    assert models.metadata(again) == network.metadata
    assert split_policy(again)[1] is not None
    np.testing.assert_allclose(run_model(again, planes)["policy_out"], network(planes)["policy_out"], atol=1e-4)


# Each function builds a layer from the module `mx.sym`, here called s, and the input x.
LAYERS = {
    "strided": lambda s, x: s.Convolution(x, num_filter=4, kernel=(3, 3), stride=(2, 2), dilate=(2, 2), pad=(2, 2)),
    "pools": lambda s, x: s.Pooling(s.Pooling(x, kernel=(3, 3), pad=(1, 1), pool_type="avg"), kernel=(2, 2)),
    "ceiling": lambda s, x: s.Pooling(x, kernel=(3, 3), stride=(2, 2), pooling_convention="full"),
    "leaky": lambda s, x: s.LeakyReLU(x, slope=0.2) + s.LeakyReLU(x, act_type="elu") * s.Activation(x, "softrelu"),
    "scalars": lambda s, x: (1 - x) / 3 + 2 / (s.relu(x) + 1) - s.maximum(x, 0.1) * s.clip(-x, -0.2, 0.3),
    "maximum": lambda s, x: s.maximum(x, s.SwapAxis(x, 2, 3)) + s.broadcast_minimum(x, s.mean(x, 1, keepdims=True)),
    "slices": lambda s, x: s.concat(*s.split(x, 6, squeeze_axis=True), s.sum(s.slice_axis(x, 1, 2, None), 1)),
    "larger": lambda s, x: s.UpSampling(x, scale=2, sample_type="nearest"),
    "attention": lambda s, x: s.softmax(s.batch_dot(*[s.reshape(x, (0, 0, -1))] * 2, transpose_a=True) / 8),
    "axes": lambda s, x: s.log_softmax(s.squeeze(s.expand_dims(s.transpose(x, (0, 2, 3, 1)), 1), 1)),
    "dense": lambda s, x: s.BatchNorm(s.FullyConnected(x, num_hidden=5, no_bias=True), fix_gamma=False),
}


def pair_written_by_mxnet(folder, layer, planes):
    """Have MXNet save a network around `layer`. Returns the parameter file and MXNet's outputs for the planes."""
    mx = import_mxnet()
    sym = mx.sym
    stem = sym.Convolution(sym.BatchNorm(sym.var("data")), num_filter=6, kernel=(1, 1))
    features = layer(sym, stem)
    policy = sym.FullyConnected(features, num_hidden=1968)
    value = sym.reshape(sym.tanh(sym.FullyConnected(features, num_hidden=1)), (-1,))
    net = sym.Group([policy, value])
    executor = net.simple_bind(mx.cpu(), data=planes.shape, grad_req="null")
    rng = np.random.default_rng(0)
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = rng.random(array.shape) + 0.5 if name.endswith("var") else rng.normal(0, 0.1, array.shape)
    outputs = [output.asnumpy() for output in executor.forward(data=mx.nd.array(planes))]
    weights = {name: array for name, array in executor.arg_dict.items() if name != "data"}
    mx.model.save_checkpoint(str(folder / "own"), 7, net, weights, executor.aux_dict)
    return folder / "own-0007.params", outputs


@pytest.mark.usefixtures("mx")
@pytest.mark.parametrize("layer", LAYERS)
def test_each_operator_agrees_with_mxnet_in_both_directions(layer, tmp_path):
    planes = probe_inputs(find_layout("chess-v3"))[:5]
    params, (policy, value) = pair_written_by_mxnet(tmp_path, LAYERS[layer], planes)
    model = read_model(params)
    assert models.layout_of(model).name == "chess-v3"
    np.testing.assert_allclose(run_model(model, planes)["policy_out"], policy, atol=1e-4)
    np.testing.assert_allclose(run_model(model, planes)["value_out"][:, 0], value, atol=1e-4)
    assert export_model(params, tmp_path / "back", format="mxnet")["max_difference"] < 1e-4
    np.testing.assert_allclose(Runtime("cpu", "pytorch").load(model)(planes)["policy_out"], policy, atol=1e-4)


@pytest.mark.usefixtures("mx")
@pytest.mark.parametrize(
    ("layer", "channels", "cause"),
    [
        (lambda s, x: s.gammaln(x, name="odd"), 52, r"gammaln \(node 'odd'\)"),
        (lambda s, x: s.LeakyReLU(x, act_type="selu", name="odd"), 52, "LeakyReLU .* act_type=selu"),
        (lambda s, x: x, 11, "takes 11 planes .* fits none of the layouts"),
    ],
)
def test_what_cannot_be_converted_is_named(layer, channels, cause, tmp_path):
    params, _ = pair_written_by_mxnet(tmp_path, layer, np.zeros((2, channels, 8, 8)))
    with pytest.raises(InputError, match=cause):
        read_model(params)


@pytest.mark.usefixtures("mx")
def test_a_weight_outside_any_layer_still_learns_and_the_source_is_never_replaced(tmp_path, framework):
    def scaled(s, x):
        return s.broadcast_mul(x, s.var("gain", shape=(1, 6, 1, 1))) * 2

    params, _ = pair_written_by_mxnet(tmp_path, scaled, np.zeros((2, 52, 8, 8)))
    for model in (read_model(params), pair_to_onnx(onnx_to_pair(read_model(params))).model):
        assert models.metadata(model)["also_learned"] == '["gain"]'
        with backend_for(model, models.layout_of(model), tiny_config(tmp_path, framework=framework)) as backend:
            assert "gain" in backend.gradients()
    with pytest.raises(InputError, match=r"own-symbol\.json is the model itself"):
        export_model(params, tmp_path / "own", format="mxnet")


def test_damaged_and_mismatched_files_are_named(run, tmp_path):
    pair = onnx_to_pair(read_model(run))
    params = tmp_path / "a-0000.params"
    symbol = tmp_path / "a-symbol.json"
    write_pair(pair, params)
    content = params.read_bytes()
    for damaged in (b"", b"PK" * 50, content[:30], content[: len(content) // 2], content[:-3]):
        params.write_bytes(damaged)
        with pytest.raises(InputError, match="not an MXNet parameter file"):
            read_model(params)
    params.write_bytes(content)
    with pytest.raises(InputError, match="not an MXNet symbol file"):
        read_pair(params, symbol)
    incomplete = {key: values for key, values in pair.arrays.items() if key != "arg:stem.weight"}
    with pytest.raises(InputError, match=r"stem\.weight"):
        pair_to_onnx(pair._replace(arrays=incomplete))
    symbol.write_text(json.dumps(pair.symbol | {"heads": [[9999, 0]]}))
    with pytest.raises(InputError, match="damaged"):
        read_model(params)
    symbol.unlink()
    with pytest.raises(InputError, match=r"a-symbol\.json does not exist"):
        read_model(params)
