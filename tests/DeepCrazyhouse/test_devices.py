"""Which device computes. The GPUs here are stand-ins; test_pytorch.py has the tests for a real one."""

import threading
from pathlib import Path
from unittest import mock

import chess.engine
import chess.variant
import numpy as np
import onnxruntime
import pytest
import torch
from onnxruntime.capi.onnxruntime_pybind11_state import EPFail

from crazyengine import Engine
from crazyengine.inference import Network, OnnxModel
from DeepCrazyhouse import InputError, TrainConfig, TrainerAgent, TrainObjects, devices
from DeepCrazyhouse.backends import distributed
from DeepCrazyhouse.kinds.convolutional import pytorch
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.pytorch import cuda_graphs
from DeepCrazyhouse.nets.pytorch.evaluator import PyTorchEvaluator
from DeepCrazyhouse.nets.pytorch.library import pytorch_set_up
from DeepCrazyhouse.training.backend_choice import choose_machine
from driving import STORED, tiny_config

MODEL = STORED / "run/model.onnx"


@pytest.fixture
def old_gpu(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")

    monkeypatch.setattr(devices, "_has_usable_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1060")
    monkeypatch.setattr(torch, "ones", fail)


@pytest.mark.usefixtures("old_gpu")
def test_a_gpu_that_is_too_old_gives_way_to_the_cpu_unless_it_was_asked_for(caplog):
    assert devices.find_device("auto") == devices.find_device("auto") == "cpu"
    assert caplog.text.count("cannot use the GTX 1060 (CUDA error: no kernel image") == 1
    with pytest.raises(InputError, match=r"GTX 1060 .* --device cpu"):
        devices.find_device("cuda")


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(devices, "_GPU_DRIVER_FILES", [__file__])
    devices._warn_once.cache_clear()


@pytest.mark.usefixtures("driver")
def test_a_driver_that_is_too_old_is_named(monkeypatch, caplog):
    def fail():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", fail)
    assert devices.find_device("auto") == "cpu"
    assert "too old" in caplog.text
    with pytest.raises(InputError, match=r"too old .* Update the driver"):
        devices.find_device("cuda")


@pytest.mark.usefixtures("driver")
@pytest.mark.parametrize("is_built", [False, True])
def test_a_pytorch_without_cuda_is_named_beside_a_gpu(is_built, monkeypatch, caplog):
    """With a build for CUDA, the user has hidden the GPU on purpose."""
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert devices.find_device("auto") == "cpu"
    assert ("built for the CPU only" in caplog.text) != is_built


@pytest.fixture
def pytorch_2_2(monkeypatch):
    """The last release for Intel Macs has one name less, and no autocast on MPS, for which the CPU stands in."""

    def refuse(device_type, *_, **__):
        raise RuntimeError(f"User specified an unsupported autocast device_type {device_type!r}")

    monkeypatch.delattr(torch, "OutOfMemoryError", raising=False)
    monkeypatch.setattr(torch, "autocast", refuse)


@pytest.mark.usefixtures("pytorch_2_2")
@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt, KeyboardInterrupt), (InputError, InputError), (torch.cuda.OutOfMemoryError, MemoryError)],
)
def test_errors_pass_through_an_old_pytorch(error, raised, monkeypatch):
    def fail(*_):
        raise error

    with pytest.raises(raised), pytorch_set_up("cpu", threads=1):
        fail()
    evaluator = PyTorchEvaluator(read_model(MODEL), "cpu")
    monkeypatch.setattr(evaluator, "forward", fail)
    with pytest.raises(raised):
        evaluator(np.zeros((1, *evaluator.layout.shape), np.float32))


@pytest.mark.usefixtures("pytorch_2_2")
def test_a_device_without_autocast_evaluates_and_refuses_bfloat16(data, tmp_path):
    network = Network(MODEL)
    planes = np.ones((1, *network.layout.shape), np.float32)
    outputs = PyTorchEvaluator(read_model(MODEL), "cpu")(planes)
    assert outputs["value_out"] == pytest.approx(network(planes)["value_out"], abs=1e-5)
    with pytest.raises(InputError, match="refuses use_bf16"):
        TrainerAgent(None, data, tiny_config(tmp_path, use_bf16=True)).train()


def test_a_users_loss_is_called_anew_for_each_step(data, tmp_path, monkeypatch):
    recorded = []
    values = []

    def loss(ops, outputs, targets):
        values.append(outputs["value_out"].sum().item())
        return ops.square(outputs["value_out"])

    monkeypatch.setattr(pytorch, "CudaGraph", lambda function, _: recorded.append(function.__name__) or function)
    config = tiny_config(tmp_path, framework="pytorch", total_it=3, export_weights=False)
    TrainerAgent(None, data, config, TrainObjects(loss=loss)).train()
    assert recorded == ["_apply_gradient"]
    assert len(set(values)) == 3


def test_several_processes_cannot_be_put_on_one_gpu():
    with pytest.raises(InputError, match="2 processes on one GPU"):
        choose_machine(TrainConfig(context="cuda:0"), None, distributed.DistributedContext(0, 2, 0, 2))


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "cpu:gloo,cuda:nccl"), (False, "gloo")])
def test_gpus_exchange_by_gloo_where_there_is_no_nccl(has_nccl, backend, monkeypatch):
    backends = []
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", backends.append)
    monkeypatch.setattr(distributed.atexit, "register", lambda _: None)
    distributed._join_process_group.__wrapped__(on_cuda=True)
    assert backends == [backend]


@pytest.fixture
def moves_to_cuda(monkeypatch):
    """The first provider of each session that has asked for other providers than the CPU."""
    asked = []
    installed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: installed)
    monkeypatch.setattr(onnxruntime.InferenceSession, "set_providers", lambda _, names: asked.append(names[0]))
    return asked


@pytest.mark.parametrize(("model", "moves"), [("bundled", 1), ("bundled/model-int8.onnx", 0), ("bundled:chess", 0)])
def test_only_a_convolutional_float_model_goes_to_the_gpu(model, moves, moves_to_cuda):
    OnnxModel(Path(model), gpu=True)
    assert moves_to_cuda == ["CUDAExecutionProvider"] * moves


def test_the_engine_can_be_told_to_use_the_cpu(moves_to_cuda):
    with Engine() as engine:
        engine.configure({"Device": "cpu", "Model": "bundled"})
        assert not moves_to_cuda
        engine.configure({"Device": "auto"})
        assert moves_to_cuda


@pytest.mark.usefixtures("moves_to_cuda")
def test_cuda_libraries_are_loaded_and_missing_ones_are_not_named_on_standard_output(monkeypatch, capsys):
    def fail(name):
        raise OSError("not found")

    monkeypatch.setattr(onnxruntime, "cuda_version", "12.8")
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("ctypes.CDLL", fail)
    OnnxModel(MODEL, gpu=True)
    output = capsys.readouterr()
    assert (output.out, "Failed to load libcu" in output.err) == ("", True)


def test_a_gpu_that_cannot_start_gives_way_to_the_cpu(monkeypatch, caplog):
    create = onnxruntime.InferenceSession._create_inference_session

    def create_without_cuda(session, names, *options):
        if "CUDAExecutionProvider" in names:
            raise RuntimeError("CUDA failure 35")
        create(session, names, *options)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", create_without_cuda)
    assert not Network(MODEL, gpu=True).is_on_gpu
    assert "CUDA failure 35" in caplog.text


def test_a_provider_that_fails_in_a_run_is_not_named_on_standard_output(capsys):
    network = Network(MODEL)
    planes = np.ones((1, *network.layout.shape), np.float32)
    value = network(planes)["value_out"]
    network._session._sess = mock.Mock(
        wraps=network._session._sess, run=mock.Mock(side_effect=EPFail("CUDA failure 700"))
    )
    assert network(planes)["value_out"] == value
    output = capsys.readouterr()
    assert (output.out, "CUDA failure 700" in output.err) == ("", True)


def test_a_search_on_a_gpu_has_batches_of_one_size_and_the_same_result():
    def search(is_on_gpu):
        class Recording(Network):
            def __call__(self, planes, outputs=None):
                sizes.add(len(planes))
                return super().__call__(planes, outputs)

        sizes = set()
        network = Recording(MODEL)
        network.is_on_gpu = is_on_gpu
        sizes.clear()
        with Engine(network) as engine:
            info = engine.analyse(chess.variant.CrazyhouseBoard(), chess.engine.Limit(nodes=300))
        return len(sizes), (info["pv"], info["score"], info["nodes"])

    cpu_sizes, cpu_result = search(is_on_gpu=False)
    gpu_sizes, gpu_result = search(is_on_gpu=True)
    assert cpu_sizes > gpu_sizes == 1
    assert gpu_result == cpu_result


def test_batch_normalization_gets_aligned_vectors(data, tmp_path, monkeypatch):
    batch_norm = torch.nn.functional.batch_norm
    offsets = set()

    def record_offsets(x, *vectors, **options):
        offsets.update(vector.data_ptr() % 16 for vector in vectors)
        return batch_norm(x, *vectors, **options)

    monkeypatch.setattr(torch.nn.functional, "batch_norm", record_offsets)
    config = tiny_config(tmp_path, framework="pytorch", channels=6, total_it=1, export_weights=False)
    TrainerAgent(None, data, config).train()
    assert offsets == {0}


def test_each_thread_captures_on_a_stream_of_its_own(monkeypatch):
    purposes = []
    monkeypatch.setattr(cuda_graphs, "side_stream", lambda _, purpose: purposes.append(purpose))
    graphs = [cuda_graphs.CudaGraph(lambda: None, torch.device("cpu")) for _ in range(2)]
    graphs[0]()
    other = threading.Thread(target=graphs[1])
    other.start()
    other.join()
    assert len(set(purposes)) == 2
