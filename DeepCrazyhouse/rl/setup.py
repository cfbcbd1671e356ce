"""Opening a run's folder: a new run gets generation 0, and an old one is checked against the command."""

from pathlib import Path

import onnx

from crazyengine.encoding.layouts import LAYOUTS, find_layout
from crazyengine.errors import InputError
from crazyengine.rules.variants import covers, playable_variants, variant_name
from DeepCrazyhouse.arena.elo import Sprt
from DeepCrazyhouse.arena.openings import book_openings
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.samples import join_samples, samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.architectures import build_network
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.continuing import describe_changes, keep_deleting_limits
from DeepCrazyhouse.rl.gate import check_anchor
from DeepCrazyhouse.rl.model_files import claim_generation, write_generation
from DeepCrazyhouse.rl.record import RL_FILE, RLRecord, model_path
from DeepCrazyhouse.rl.run_folder import claim_run
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.backends.choice import choose_machine
from DeepCrazyhouse.training.config import TrainObjects
from DeepCrazyhouse.training.schedules import make_plan

_DEFAULT_VARIANT = "crazyhouse"
_CALIBRATION_GAMES = 16


def _check_settings(config: RLConfig, variant: str) -> None:
    """So that a mistake shows now, and not after a generation of self-play."""
    if config.gate != "off" and not config.arena_games:
        raise InputError("A gate needs arena_games above 0. Without a match, set gate=off.")
    Sprt(config.sprt_elo0, config.sprt_elo1)
    make_plan(config.training(), TrainObjects(), 1)
    config.training().check_loss()
    if (config.framework, config.context) != ("auto", "auto"):  # else there is always a choice, and imports to spare
        choose_machine(config)
    if config.supervised_data:
        dataset = Dataset(config.supervised_data)
        dataset.warn_if_half_converted()
        dataset.first_split("train")
        dataset.games(dataset.parts("train")[0])
        if not covers(variant, dataset.variant):
            raise InputError(f"The run is for {variant}, but {dataset.folder} holds {dataset.variant} games.")
    check_anchor(config, variant)
    if config.book:
        config.book = config.book.expanduser().resolve()  # workers may start in another folder
        book_openings(1, variant, config.book, 0, 0, config.chess960)


def _write_first_generation(run: Path, model: onnx.ModelProto) -> None:
    claim_generation(run, 0, model)
    layout = models.layout_of(model)
    parts = list[Games]()
    player = SelfPlay(SelfPlayConfig(simulations=2, max_plies=100, context=CPU, cpu_count=1), layout.variant)
    player.play_model(model, GameRequest("", [], parts.append, _CALIBRATION_GAMES))
    planes = layout.encode(join_samples([samples_of(games) for games in parts]).positions)
    write_generation(run, 0, model, planes)


def _starting_network(path: Path, layout: str | None, variant: str | None) -> onnx.ModelProto:
    """One for all variants is narrowed to the run's."""
    model = models.with_batch_size(read_model(path, "float32", layout), None)
    if variant and covers(models.layout_of(model).variant, variant):
        models.set_metadata(model, variant=variant)
    return model


def open_run(config: RLConfig, init: Path | None, variant: str | None) -> RLRecord:
    """The run's record with the new settings. The caller holds the folder's lock, and saves the record."""
    run, variant = config.export_dir, variant and variant_name(variant)
    claim([run / RL_FILE], Path.is_file)  # reading it refuses another tool's
    record = read_record(run / RL_FILE, RLRecord) if (run / RL_FILE).exists() else None
    claim_run(config, record)
    given = _starting_network(init, config.layout, variant or (record.variant if record else None)) if init else None
    if record and given and models.fingerprint(given) != record.origin:
        raise InputError(f"{run} holds a run that began from another network than {init}. Choose another folder.")
    if record:
        model = read_model(model_path(run, 0))
        keep_deleting_limits(config, record.settings)
    else:
        named = LAYOUTS[config.layout].variant if config.layout in LAYOUTS else _DEFAULT_VARIANT
        model = given or build_network(config, find_layout(config.layout, variant or named), config.seed)
    layout = models.layout_of(model)
    if playable_variants(layout.variant) and variant not in (None, layout.variant):
        raise InputError(f"The network is for {layout.variant}, not {variant}.")
    config.adopt(model)
    _check_settings(config, layout.variant)
    settings = config.model_dump(mode="json", exclude_unset=True, exclude={"export_dir"})
    if record:
        for change in describe_changes(record.settings, settings):
            log.warning("%s", change)
        return record.model_copy(update={"settings": settings, "finished": False})
    record = RLRecord(variant=layout.variant, layout=layout.name, origin=models.fingerprint(model), settings=settings)
    _write_first_generation(run, model)
    return record
