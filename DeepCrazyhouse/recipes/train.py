"""What the `train` command does: train a network, export it, measure it, and quantize it."""

from pathlib import Path

import onnx

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.backends.distributed import DistributedContext
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.export.quantize import QuantizeResult, quantize_model
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.evaluation import EvaluationResult, evaluate_model
from DeepCrazyhouse.training.metrics import nested
from DeepCrazyhouse.training.training_data import validation_split

# The most positions on which the final model is measured, by the split that they come from.
_MAX_POSITIONS_MEASURED = {"val": 200_000, "train": 20_000}


class TrainResult(EvaluationResult, total=False):
    """How a run went, and the metrics of its model, or of its best validation if `export_weights` is off."""

    framework: str
    device: str
    processes: int
    steps: int
    samples: int
    seconds: float
    samples_per_second: float
    spikes: int
    best_step: int | None  # It is 0 if nothing beat the model that the run started from.
    model: str  # The path of the float32 model.
    quantized: QuantizeResult


def train_and_export(data: Path, config: TrainConfig, init: Path | onnx.ModelProto | None = None) -> TrainResult:
    """Train on a dataset, from the model `init` if one is given. Under torchrun only the main process gets a result."""
    distributed = DistributedContext.from_environment()
    with distributed.quiet_unless_main():
        agent = TrainerAgent(init, data, config)
        outcome = agent.train()
    if not distributed.is_main:
        return {}

    if not config.export_weights:
        return {**_summarize_run(agent), **nested(outcome.best.metrics)}
    model = config.export_dir / MODEL_FILE
    return {
        **_summarize_run(agent),
        **_evaluate(agent, model, data),
        "model": str(model),
        "quantized": quantize_model(model, data, config.export_dir / INT8_FILE, threads=config.cpu_count),
    }


def _summarize_run(agent: TrainerAgent) -> TrainResult:
    progress = agent.progress
    samples = progress.step * agent.config.batch_size
    return {
        "framework": agent.machine.framework,
        "device": agent.machine.device,
        "processes": agent.machine.distributed.world_size,
        "steps": progress.step,
        "samples": samples,
        "seconds": progress.seconds,
        "samples_per_second": samples / progress.seconds,
        "spikes": progress.spikes,
        "best_step": progress.best.step if progress.best else None,
    }


def _evaluate(agent: TrainerAgent, model: Path, data: Path) -> EvaluationResult:
    config = agent.config
    split = validation_split(Dataset(data))
    # Xiangqi's legal moves are slow to find, so its model is measured on no more positions than a validation has.
    positions = config.val_positions if agent.layout.variant == XIANGQI else _MAX_POSITIONS_MEASURED[split]
    return evaluate_model(
        model,
        data,
        split=split,
        max_positions=positions,
        threads=config.cpu_count,
        runtime=Runtime(agent.machine.device),
        phase_definition=config.phase_definition,
        warn_of_data=False,  # The agent has warned already.
    )
