"""From PGN games to a trained and quantized network.

Games go through the packages in this order: `data` converts, stores and loads them, `nets` defines the networks,
`training` fits one to the games, and `export` writes it for the engine, which is the separate package `crazyengine`.
`arena` measures strength, `rl` improves a network by self-play, `teachers` labels games with a stronger player, and
`analysis` reports on runs. `cli` is the command line.

The names in `__all__` are the public interface. Each is imported on first use, so that commands start quickly.
"""

import importlib
from typing import Any

import crazyengine  # noqa: F401 (It turns ONNX Runtime's telemetry off, before any module here can import that.)

# The public names, by the module that defines them.
_NAMES_BY_MODULE = {
    "crazyengine.errors": ["InputError"],
    "crazyengine.evaluation.crazyara": [
        "board_to_planes",
        "planes_to_board",
        "move_to_policy",
        "policy_to_move",
        "policy_to_moves",
        "policy_to_best_move",
    ],
    "DeepCrazyhouse.data.convert.converter": ["PGN2PlanesConverter"],
    "DeepCrazyhouse.data.crazyara.arrays": ["load_pgn_dataset", "load_xiangqi_dataset", "prepare_policy", "augment"],
    "DeepCrazyhouse.data.crazyara.rec_converter": ["Planes2RecConverter"],
    "DeepCrazyhouse.training.config": ["TrainConfig", "TrainObjects"],
    "DeepCrazyhouse.training.schedules": [
        "ConstantSchedule",
        "TriangularSchedule",
        "CosineAnnealingSchedule",
        "LinearWarmUp",
        "LinearCoolDown",
        "OneCycleSchedule",
        "OneCycleMomentumSchedule",
        "CyclicalSchedule",
        "MomentumSchedule",
        "StepDecaySchedule",
        "InverseSquareRootSchedule",
        "plot_schedule",
    ],
    "DeepCrazyhouse.training.agent": ["TrainerAgent"],
    "DeepCrazyhouse.nets.mxnet.library": ["import_mxnet"],
    "DeepCrazyhouse.recipes.demo": ["bundled_games"],
    "DeepCrazyhouse.recipes.learn.job": ["learn"],
    "DeepCrazyhouse.export.exporter": ["export_model"],
    "DeepCrazyhouse.export.quantize": ["quantize_model"],
    "DeepCrazyhouse.export.mxnet_models": ["convert_mxnet_model_to_onnx"],
    "DeepCrazyhouse.rl.update": ["update_network"],
}

__all__ = [name for names in _NAMES_BY_MODULE.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
