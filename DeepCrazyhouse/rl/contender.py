"""Training a contender."""

from pathlib import Path

import onnx

from DeepCrazyhouse.rl.scratch import claim_update
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.metrics import Metrics
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import OtherRunError

_NAMED_METRICS = "{value_loss:.5f}-{policy_loss:.5f}-{value_acc_sign:.3f}-{policy_acc:.3f}"


def train_contender(net: Path | onnx.ModelProto, train: Path, val: Path, config: TrainConfig) -> tuple[int, Metrics]:
    """Leaves the model in the config's folder. Returns the final k steps and the best metrics."""
    config = config.model_copy(update={"export_weights": True, "snapshots_per_doubling": 0})
    claim_update(config.export_dir)
    agent = TrainerAgent(net, val, config, train_data=train, warn_of_data=False)
    try:
        final, best = agent.train()
    except OtherRunError:  # an earlier update in this folder, from other games or weights
        RunFiles(config.export_dir).discard()
        final, best = agent.train()
    return final[0], best[1]
