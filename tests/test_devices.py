"""Which device computes. The GPUs here are stand-ins; test_pytorch.py has the tests for a real one."""

import threading
from pathlib import Path

import onnxruntime
import pytest
import torch

from crazyengine import Engine
from crazyengine.inference import OnnxModel
from DeepCrazyhouse import InputError, TrainerAgent, devices
from DeepCrazyhouse.nets.pytorch import cuda_graphs
from driving import tiny_config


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
