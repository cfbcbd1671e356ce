"""The table of the kinds of network."""

from crazyengine import kinds
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import KINDS


def test_the_trainer_and_the_engine_agree_on_the_kinds():
    in_trainer = {name: kind.has(Capability.RUNTIMES) for name, kind in KINDS.items()}
    assert in_trainer == {name: kind.runs_on_gpu for name, kind in kinds.KINDS.items()}
