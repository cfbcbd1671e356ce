"""What `train` does: train, export, quantize, and sum up."""

from pathlib import Path
from typing import Any

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.export.quantize import quantize_model
from DeepCrazyhouse.nets.runtimes import Runtime
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.evaluation import evaluate_model
from DeepCrazyhouse.training.metrics import nested

_POSITIONS_REPORTED = {"val": 200_000, "train": 20_000}


def train_and_export(data: Path, config: TrainConfig, init: Path | None = None) -> dict[str, Any]:
    """Under torchrun, all but the first process return nothing."""
    agent = TrainerAgent(init, data, config)
    _, (_, best_metrics) = agent.train()
    if not agent.machine.team.leads:
        return {}
    progress, samples = agent.progress, agent.progress.step * config.batch_size
    summary: dict[str, Any] = {
        "framework": agent.machine.framework,
        "device": agent.machine.device,
        "processes": agent.machine.team.size,
        "steps": progress.step,
        "samples": samples,
        "seconds": progress.seconds,
        "samples_per_second": samples / progress.seconds,
        "spikes": progress.spikes,
        "best_step": progress.best and progress.best.step,
    }
    if not config.export_weights:
        return summary | nested(best_metrics)
    model, split = config.export_dir / MODEL_FILE, Dataset(data).first_split("val", "train")
    runtime = Runtime(agent.machine.device)
    # Xiangqi's legal moves are slow to find.
    most = config.val_positions if agent.layout.variant == XIANGQI else _POSITIONS_REPORTED[split]
    summary |= evaluate_model(
        model, data, split, most, config.cpu_count, runtime, None, config.phase_definition, warn_of_data=False
    )
    return summary | {
        "model": str(model),
        "quantized": quantize_model(model, data, config.export_dir / INT8_FILE, threads=config.cpu_count),
    }
