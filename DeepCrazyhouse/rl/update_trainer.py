"""Training in updates: after each generation's games, a child process trains on the replay window."""

import functools
from contextlib import ExitStack

import onnx

from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.process_pool import ProcessPool
from DeepCrazyhouse.rl.contender import train_contender, update_folder
from DeepCrazyhouse.rl.record import GAMES_FOLDER, WORK_FOLDER, Generation, RLRecord, model_path
from DeepCrazyhouse.rl.replay_window import CALIBRATION_POSITIONS, ReplayWindow, training_steps
from DeepCrazyhouse.rl.resolution import RunSettings
from DeepCrazyhouse.rl.run_folder import clear_update

# Starting a training process takes seconds, but a framework never gives memory back. So a process is reused a while.
_GENERATIONS_PER_TRAINING_PROCESS = 8


class UpdateTrainer:
    """An update leaves its contender in the generation's folder under work/. `stack` ends the child process."""

    def __init__(self, settings: RunSettings, record: RLRecord, stack: ExitStack) -> None:
        self._settings = settings
        self._record = record
        self._training_process = stack.enter_context(ProcessPool("training", preload=train_contender.__module__))
        self._folder = settings.folder
        open_window = functools.partial(ReplayWindow, self._folder / GAMES_FOLDER, settings=settings)
        # A window is kept for the next stage, because drawing supervised games takes time.
        self._replay_window = functools.lru_cache(maxsize=1)(open_window)

    def begin(self, generation: Generation) -> None:
        if generation.stage == "selfplay":
            self._training_process.start()  # It does its slow imports while the games are played.

    def live_network(self) -> None:
        """Return no network, since the best one's file plays."""

    def learn(self, generation: Generation, games: Games) -> None:
        """Do nothing, since the update will read the games from the run's dataset."""

    def train(self, generation: Generation) -> None:
        settings = self._settings
        window = self._replay_window(generation.number)
        counts = generation.selfplay
        generation.steps = training_steps(settings, games=counts["games"], positions=counts["positions"])
        done = self._record.done
        train_config = settings.training.model_copy(
            update={
                "total_it": generation.steps,
                "seed": settings.training.seed + generation.number,
                "k_steps_initial": done[-1].k_steps if done else 0,
                "export_dir": update_folder(self._folder / WORK_FOLDER, generation.number),
                "log_metrics_to_tensorboard": False,
            }
        )
        # Training goes on from the previous generation even if that failed the gate, so that no training is lost.
        previous_network = model_path(self._folder, generation.number - 1)
        # The window holds both the training games and the validation games.
        result = self._training_process.call(train_contender, previous_network, window, window, train_config)
        generation.k_steps = result.k_steps
        generation.samples = generation.steps * settings.training.batch_size
        if generation.number % _GENERATIONS_PER_TRAINING_PROCESS == 0:
            self._training_process.close()

    def contender(self, generation: Generation) -> tuple[onnx.ModelProto, Array]:
        contender = read_model(update_folder(self._folder / WORK_FOLDER, generation.number))
        samples = self._replay_window(generation.number).sample_positions("train", CALIBRATION_POSITIONS)
        return contender, models.layout_of(contender).encode(samples.positions)

    def clean_up(self, generation: Generation) -> None:
        clear_update(self._folder, generation.number)
