"""The stages of `learn`, and its clock. Each stage continues by itself, so a killed job just runs them again."""

import math
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict

from numba.core import event

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from crazyengine.rules.lookup import playable_variants, variant_name
from crazyengine.rules.variants import is_designed
from DeepCrazyhouse.arena.strength import Challenger, Strength
from DeepCrazyhouse.data.store.manifest import MANIFEST
from DeepCrazyhouse.ownership import OwnFiles, claim, claim_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.recipes.learn import rules
from DeepCrazyhouse.recipes.learn.inputs import PIPE, fingerprints, named_dataset, open_games
from DeepCrazyhouse.recipes.learn.record import DATA_FOLDER, LEARN_FILE, RL_FOLDER, TRAIN_FOLDER, LearnRecord
from DeepCrazyhouse.recipes.train import train_and_export
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.loop import run_rl
from DeepCrazyhouse.rl.record import RL_FILE, read_rl_record
from DeepCrazyhouse.rl.reporting import RLSummary, describe_rl
from DeepCrazyhouse.rl.run_folder import claim_checkpoints, claim_run
from DeepCrazyhouse.rl.setup import DEFAULT_VARIANT
from DeepCrazyhouse.storage import StrPath, sole_writer, write_record
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import RUN_FILE, describe_run

_MAX_MATCH_GAMES = 1000
_MIN_RL_SECONDS = 1
_MODELS = (MODEL_FILE, INT8_FILE)


class LearnResult(TypedDict):
    variant: str
    games: int  # Those that were converted. The games of self-play are counted in `rl`.
    positions: int
    data: str | None
    train: dict[str, Any] | None  # The result of `train`, or None if nothing was learnt from games.
    rl: RLSummary
    model: str
    quantized_model: str
    strength: Strength


def learn(
    games: StrPath | Iterable[StrPath],
    folder: StrPath,
    minutes: float,
    *,
    variant: str | None = None,
    steps: int | None = None,
    began: float | None = None,
) -> LearnResult:
    """Begin or continue the job in `folder`, until it has taken so many minutes in all.

    `games` are files, folders of them, or one dataset. With an empty list, self-play does all the work.
    `steps` fixes the length of a new job's training. `began` is the `time.monotonic` at which the command started.
    """
    if not 0 < minutes < math.inf:
        raise InputError(f"The minutes must be a number above 0, not {minutes}.")
    files = [str(games)] if isinstance(games, str | os.PathLike) else [str(file) for file in games]
    folder = Path(folder).expanduser()
    variant = variant_name(variant) if variant else None
    playable_variants(variant or DEFAULT_VARIANT)  # This refuses xiangqi.
    inputs = fingerprints(files)
    dataset = named_dataset(files)
    _claim_folder(folder, converts=bool(files) and not dataset)
    compiling = event.TimingListener()
    with sole_writer(folder), event.install_listener("numba:compile", compiling):
        clock = _Clock(began or time.monotonic(), compiling)
        record = claim_record(folder / LEARN_FILE, LearnRecord)
        if record and (record.width or (folder / DATA_FOLDER / MANIFEST).exists()):
            _check_same_job(folder, record, inputs, variant)
        if not (record and record.width):
            record = _plan(files, inputs, folder, variant, 60 * minutes, steps)
        if dataset and record.data != DATA_FOLDER:
            record.data = str(dataset.folder.resolve())  # It may have been moved.
        if record.current_strength(folder) and record.minutes >= minutes:
            log.warning("%s has had its %g minutes. Raise --minutes to go on.", folder, record.minutes)
            _publish(folder / RL_FOLDER, folder)
        else:
            _Job(folder, record, clock, minutes).run()

    assert record.strength
    return LearnResult(
        variant=record.variant,
        games=record.games,
        positions=record.positions,
        data=str(folder / record.data) if record.data else None,
        train=record.trained,
        rl=describe_rl(folder / RL_FOLDER),
        model=str(folder / MODEL_FILE),
        quantized_model=str(folder / INT8_FILE),
        strength=record.strength,
    )


def _claim_folder(folder: Path, *, converts: bool) -> None:
    """Claim the names of all stages at once. A later stage would otherwise refuse only after minutes of work."""
    models = [folder / name for name in _MODELS]
    record = claim_record(folder / LEARN_FILE, LearnRecord)
    if converts and not record:
        claim([folder / DATA_FOLDER / MANIFEST])
    if record and record.width:
        OwnFiles(folder, "weights").claim(models)
    else:
        records = [folder / RUN_FILE, folder / RL_FILE, folder / TRAIN_FOLDER / RUN_FILE, folder / RL_FOLDER / RL_FILE]
        claim([*models, *records])
    RunFiles(folder / TRAIN_FOLDER).claim_all()
    rl_record = claim_run(folder / RL_FOLDER, math.inf, writes_logs=True)
    claim_checkpoints(folder / RL_FOLDER, is_new_run=rl_record is None)


def _check_same_job(folder: Path, record: LearnRecord, inputs: list[str], variant: str | None) -> None:
    if not record.width:
        if inputs != record.inputs:
            raise InputError(f"{folder} has begun to convert other games. Name them again, or choose another folder.")
    elif variant not in (None, record.variant):
        raise InputError(f"{folder} learns {record.variant}, not {variant}. Choose another folder.")
    elif inputs and inputs != record.inputs:
        raise InputError(
            f"{folder} began with {'other' if record.inputs else 'no'} games. "
            "Leave the games out to go on with it, or choose another folder."
        )
    elif PIPE in inputs:
        log.warning("%s has its games already, so the pipe is not read.", folder)


def _plan(
    files: Sequence[str], inputs: list[str], folder: Path, variant: str | None, seconds: float, steps: int | None
) -> LearnRecord:
    """Convert the games, and decide what is done with them."""
    record = LearnRecord(variant=variant or DEFAULT_VARIANT, inputs=inputs)
    write_record(folder / LEARN_FILE, record)
    if files:
        dataset = open_games(files, folder / DATA_FOLDER, variant, rules.useful_positions(seconds))
        record.variant = dataset.variant
        record.data = DATA_FOLDER if dataset.folder == folder / DATA_FOLDER else str(dataset.folder.resolve())
        record.games = sum(part.games for part in dataset.parts())
        record.positions = sum(part.positions for part in dataset.parts())
        log.info("There are %s positions of %s.", f"{record.positions:,}", record.variant)
        record.train_settings = {"total_it": steps} if steps else rules.train_settings(dataset, seconds)
    record.width = rules.width(seconds)
    return record


def _publish(run: Path, folder: Path) -> None:
    """Copy a stage's models, if it has any yet."""
    own = OwnFiles(folder, "weights")
    own.claim(folder / name for name in _MODELS)
    for name in _MODELS:
        if (run / name).is_file():
            own.write(folder / name, (run / name).read_bytes())


class _Clock:
    """The time since the command began, without the compiling that only a first run has to wait for."""

    def __init__(self, began: float, compiling: event.TimingListener) -> None:
        self._began = began
        self._compiling = compiling

    def seconds(self) -> float:
        compile_seconds: float = self._compiling.duration if self._compiling.done else 0.0
        return time.monotonic() - self._began - compile_seconds


class _Job:
    """Takes a record through the stages that it lacks."""

    def __init__(self, folder: Path, record: LearnRecord, clock: _Clock, minutes: float) -> None:
        self._folder = folder
        self._train_folder = folder / TRAIN_FOLDER
        self._rl_folder = folder / RL_FOLDER
        self._record = record
        self._clock = clock
        self._minutes = minutes
        self._earlier_seconds = record.other_seconds + self._train_seconds() + self._rl_seconds()

    def run(self) -> None:
        record = self._record
        record.strength = None
        self._save()
        if record.train_settings and not record.trained:
            self._train()
        try:
            self._play_itself()
        finally:
            _publish(self._rl_folder, self._folder)  # Whoever stops a long job gets its best network so far.
        self._save()

        log.info("Playing the bundled network, to see how strong it is.")
        challenger = Challenger(self._folder / INT8_FILE)
        level = challenger.even_level()
        record.strength = challenger.strength(level, _MAX_MATCH_GAMES, deadline=time.monotonic() + self._seconds_left())
        record.minutes = max(record.minutes, self._minutes)
        record.generation = read_rl_record(self._rl_folder).best.number
        self._save()

    def _train(self) -> None:
        record = self._record
        assert record.data and record.train_settings
        log.info("Training on the games.")
        config = TrainConfig(
            model_type=rules.MODEL_TYPE, width=record.width, export_dir=self._train_folder, **record.train_settings
        )
        if config.minutes:  # The job may have been shortened since it was planned.
            config.minutes = min(config.minutes, rules.max_training_minutes(self._minutes))
        record.trained = dict(train_and_export(self._folder / record.data, config))
        _publish(self._train_folder, self._folder)
        self._save()

    def _play_itself(self) -> None:
        seconds = max(self._seconds_left() - rules.match_seconds(60 * self._minutes), _MIN_RL_SECONDS)
        log.info("Self-play has %.1f minutes.", seconds / 60)
        minutes = (self._rl_seconds() + seconds) / 60
        # Without a width, a designed variant starts from the nearest bundled network.
        shape: dict[str, Any] = {} if is_designed(self._record.variant) else {"width": self._record.width}
        config = RLConfig(
            model_type=rules.MODEL_TYPE,
            export_dir=self._rl_folder,
            minutes=minutes,
            **shape,
            **rules.rl_settings(self._record.trained),
        )
        start = self._train_folder / MODEL_FILE if self._record.trained and not self._has_begun_rl() else None
        run_rl(config, start, self._record.variant)

    def _seconds_used(self) -> float:
        return self._earlier_seconds + self._clock.seconds()

    def _seconds_left(self) -> float:
        return 60 * self._minutes - self._seconds_used()

    def _train_seconds(self) -> float:
        if self._record.trained:
            return float(self._record.trained["seconds"])
        return describe_run(self._train_folder).get("seconds", 0) if (self._train_folder / RUN_FILE).is_file() else 0

    def _rl_seconds(self) -> float:
        return read_rl_record(self._rl_folder).seconds if self._has_begun_rl() else 0

    def _has_begun_rl(self) -> bool:
        return (self._rl_folder / RL_FILE).is_file()

    def _save(self) -> None:
        # The two runs count their own time, so that a kill loses none of it.
        self._record.other_seconds = self._seconds_used() - self._train_seconds() - self._rl_seconds()
        write_record(self._folder / LEARN_FILE, self._record)
