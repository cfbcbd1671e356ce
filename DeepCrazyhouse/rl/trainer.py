"""What the loop needs of training. `update_trainer` trains after self-play, and `continuous_trainer` during it."""

from typing import Protocol

import onnx

from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.kinds.base import LiveNetwork
from DeepCrazyhouse.rl.record import Generation


class Trainer(Protocol):
    def begin(self, generation: Generation) -> None:
        """Get ready for a generation, which may be one that was interrupted."""

    def live_network(self) -> LiveNetwork | None:
        """A network that follows the training while it plays, if there is one."""

    def learn(self, generation: Generation, games: Games) -> None:
        """See new games, which need not be stored yet."""

    def train(self, generation: Generation) -> None:
        """Finish the training, now that the generation has all its games. Its result survives a crash."""

    def contender(self, generation: Generation) -> tuple[onnx.ModelProto, Array]:
        """The trained network with its validation in the metadata, and inputs to calibrate its int8 form on."""

    def clean_up(self, generation: Generation) -> None:
        """Delete what is not needed once the contender is saved."""
