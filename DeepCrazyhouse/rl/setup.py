"""Opening a run. A new run gets its generation 0, and a stored run is checked against the command that continues it."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from crazyengine.convolutional.layouts import PLANE_LAYOUTS
from crazyengine.errors import InputError
from crazyengine.interfaces import Layout
from crazyengine.kinds import find_layout
from crazyengine.player.styles import STYLE_METADATA
from crazyengine.rules.variants import covers, playable_variants, variant_name
from crazyengine.search.settings import SEARCH_METADATA
from crazyengine.sparse.layouts import SPARSE_LAYOUTS
from DeepCrazyhouse.arena.elo import Sprt
from DeepCrazyhouse.arena.engines import ENGINE_PREFIX
from DeepCrazyhouse.arena.openings import book_openings
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.samples import join_samples, samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.kinds.table import build_network, read_float32_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.config import SPARSE_PRESET, GateSettings, RLConfig
from DeepCrazyhouse.rl.gate import check_anchor, suits_gate
from DeepCrazyhouse.rl.model_files import write_generation
from DeepCrazyhouse.rl.record import RL_FILE, RLRecord, model_path, read_rl_record
from DeepCrazyhouse.rl.run_folder import claim_checkpoints, claim_run
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.training.backend_choice import choose_machine
from DeepCrazyhouse.training.config import TrainObjects
from DeepCrazyhouse.training.presets import read_settings
from DeepCrazyhouse.training.schedules import make_plan

_DEFAULT_VARIANT = "crazyhouse"
_CALIBRATION_GAMES = 16


def open_run(config: RLConfig, init: Path | None, variant: str | None, playing_cores: int = 1) -> RLRecord:
    """Return the record of the run in `config.export_dir`, with this command's settings in it.

    `config` takes over the network's architecture and layout. The caller holds the folder's lock, and saves the record.
    """
    if variant:
        variant = variant_name(variant)
    record = claim_run(config.export_dir, config.generations or math.inf, writes_logs=config.log_metrics_to_tensorboard)
    given = set(config.model_fields_set)
    if record:
        record = _continue_run(record, config, init, variant, playing_cores)
    else:
        record = _begin_run(config, init, variant, playing_cores)
    record.settings = _given_settings(config)
    record.defaulted = sorted(record.settings.keys() - given)
    return record


def _begin_run(config: RLConfig, init: Path | None, variant: str | None, playing_cores: int) -> RLRecord:
    model = _read_starting_network(init, config.layout, variant) if init else _build_random_network(config, variant)
    origin = _origin_of(model)
    _prepare_start(model)
    layout = _adopt_and_check(config, model, variant, playing_cores)
    if config.continuous:
        claim_checkpoints(config.export_dir, is_new_run=True)
    _write_generation_zero(config.export_dir, model)
    return RLRecord(variant=layout.variant, layout=layout.name, origin=origin, settings={})


def _continue_run(
    record: RLRecord, config: RLConfig, init: Path | None, variant: str | None, playing_cores: int
) -> RLRecord:
    run = config.export_dir
    if init:
        model = _read_starting_network(init, config.layout, variant or record.variant)
        if _origin_of(model) != record.origin:
            raise InputError(f"{run} holds a run that began from another network than {init}. Choose another folder.")
    _adopt_and_check(config, read_model(model_path(run, 0)), variant, playing_cores)
    if config.continuous:
        claim_checkpoints(run, is_new_run=False)
    _warn_of_changes(before=record.settings, now=_given_settings(config))
    if record.in_progress:
        _repeat_unsuitable_gate_match(record, config)
    record.finished = False
    return record


def keep_stored_settings(config: RLConfig) -> None:
    """If `config.export_dir` holds a run, take each setting that earlier commands gave it and this one leaves out."""
    if not is_record(config.export_dir / RL_FILE, RLRecord):
        return
    record = read_rl_record(config.export_dir)
    was_continuous = record.settings.get("continuous", False)
    if "continuous" in config.model_fields_set and config.continuous != was_continuous:
        raise InputError(
            f"{config.export_dir} began with continuous={str(was_continuous).lower()}, which cannot change. "
            "Begin another run from its model with --init."
        )
    stored = {key: value for key, value in record.settings.items() if key not in record.defaulted}
    if "gate" in config.model_fields_set and config.gate != "off" and stored.get("arena_games") == 0:
        del stored["arena_games"]  # The gate that is now asked for needs its match.
    config.keep(stored)


def _repeat_unsuitable_gate_match(record: RLRecord, config: GateSettings) -> None:
    """Send the latest generation back to its gate match, if the gate has changed and needs another match.

    `record` still has the previous command's settings.
    """
    generation = record.generations[-1]
    if generation.stage not in ("anchor", "promote") or generation.promoted:
        return
    earlier = {key: value for key, value in record.settings.items() if key in GateSettings.model_fields}
    if not suits_gate(config, generation.arena, played_under=GateSettings(**earlier)):
        generation.stage = "arena"


def _read_starting_network(path: Path, layout: str | None, variant: str | None) -> onnx.ModelProto:
    """A network that plays all variants is narrowed to the run's variant."""
    model = models.with_batch_size(read_float32_model(path, layout), None)
    if variant and covers(models.layout_of(model).variant, variant):
        models.set_metadata(model, variant=variant)
    return model


def _origin_of(start: onnx.ModelProto) -> str:
    """Return the fingerprint of a starting network, in which its way of playing has no part."""
    bare = copy.deepcopy(start)
    models.remove_metadata(bare, SEARCH_METADATA, STYLE_METADATA)
    return models.fingerprint(bare)


def _prepare_start(model: onnx.ModelProto) -> None:
    """Give the starting network the metadata that every generation inherits."""
    if STYLE_METADATA in models.metadata(model):
        # Self-play leads away from the person that the network imitates. Constants that `tune` has found stay.
        models.remove_metadata(model, SEARCH_METADATA, STYLE_METADATA)
    if models.is_trained(model):
        # A run counts its own samples from zero.
        models.set_metadata(model, **{models.EARLIER_SAMPLES: str(models.samples_learnt(model))})
        models.remove_metadata(model, "samples")


def _build_random_network(config: RLConfig, variant: str | None) -> onnx.ModelProto:
    if not variant:
        named_layout = (PLANE_LAYOUTS | SPARSE_LAYOUTS).get(config.layout or "")
        variant = named_layout.variant if named_layout else _DEFAULT_VARIANT
    if config.is_sparse:
        config.fill_in({"width": read_settings(SPARSE_PRESET, kind=RLConfig)["width"]})
    return build_network(config, find_layout(config.layout_name, variant), config.seed)


def _write_generation_zero(run: Path, model: onnx.ModelProto) -> None:
    """The run has no games yet to calibrate the int8 model on, so the network plays a few quick ones."""
    layout = models.layout_of(model)
    parts: list[Games] = []
    player = SelfPlay(SelfPlayConfig(simulations=2, max_plies=100, context=CPU, cpu_count=1), layout.variant)
    player.play_model(model, GameRequest(name="", seed=[], store=parts.append, games=_CALIBRATION_GAMES))
    samples = join_samples([samples_of(games) for games in parts])
    write_generation(run, 0, model, layout.encode(samples.positions))


def _adopt_and_check(config: RLConfig, model: onnx.ModelProto, variant: str | None, playing_cores: int) -> Layout:
    """Give the config the starting network's architecture, check all settings, and return the network's layout."""
    layout = models.layout_of(model)
    playable_variants(layout.variant)  # It raises InputError for a variant that the engine cannot play.
    if variant not in (None, layout.variant):
        raise InputError(f"The network is for {layout.variant}, not {variant}.")
    given = set(config.model_fields_set)
    config.adopt(model)
    if config.is_sparse:
        config.fill_in_sparse_defaults(playing_cores)
    if models.is_trained(model):
        config.fill_in_trained_start_defaults(models.samples_learnt(model), given)
    config.warn_of_unused(given)
    _check_settings(config, layout.variant)
    return layout


def _check_settings(config: RLConfig, variant: str) -> None:
    """Try out what the later stages need, so that a mistake shows now and not after a generation of self-play."""
    if config.gate != "off" and not config.arena_games:
        raise InputError("A gate needs arena_games above 0. Without a match, set gate=off.")
    if config.anchor_lead and not config.anchor and config.anchor_nodes not in (None, config.arena_nodes):
        raise InputError("With anchor_lead, anchor_nodes must equal arena_nodes, or every new anchor adds a handicap.")
    if config.is_sparse and not config.mask_illegal_moves:
        raise InputError("A sparse network has logits only for the legal moves, so it needs mask_illegal_moves.")
    Sprt(elo0=config.sprt_elo0, elo1=config.sprt_elo1)
    training = config.training()
    make_plan(training, TrainObjects(), 1)
    training.check_loss()
    # With both on "auto" some machine is always found, and importing a framework here would waste seconds.
    if config.framework != "auto" or config.context != "auto" or config.continuous:
        machine = choose_machine(config)
        # On a GPU, the trainer would capture its CUDA graph while the players capture theirs.
        if config.continuous and machine.device != CPU:
            raise InputError("continuous=true trains on the CPU only, so it needs --device cpu.")
    # Paths are stored in full, since workers and later commands may be started in another folder.
    if config.supervised_data:
        config.supervised_data = config.supervised_data.expanduser().resolve()
        _check_supervised_data(Dataset(config.supervised_data), variant)
    if config.anchor and not config.anchor.startswith(ENGINE_PREFIX) and Path(config.anchor).exists():
        config.anchor = str(Path(config.anchor).resolve())
    check_anchor(config, variant)
    if config.book:
        config.book = config.book.expanduser().resolve()
        book_openings(1, variant, config.book, plies=0, seed=0, chess960=config.chess960)


def _check_supervised_data(dataset: Dataset, variant: str) -> None:
    dataset.warn_if_half_converted()
    parts = dataset.parts(dataset.first_split("train"))
    dataset.games(parts[0])  # It raises InputError if the dataset holds only positions.
    if not covers(variant, dataset.variant):
        raise InputError(f"The run is for {variant}, but {dataset.folder} holds {dataset.variant} games.")


def _given_settings(config: RLConfig) -> dict[str, Any]:
    """The settings as rl.json stores them. The folder is left out, so that a run can be moved."""
    return config.model_dump(mode="json", exclude_unset=True, exclude={"export_dir"})


def _warn_of_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Log each setting whose value differs. Both mappings leave out the settings that have their plain default."""
    default_config = RLConfig()
    preset = default_config.training().model_dump(mode="json", exclude_unset=True)
    defaults = default_config.model_dump(mode="json") | preset
    for key, default in defaults.items():
        old_value = before.get(key, default)
        new_value = now.get(key, default)
        if old_value != new_value:
            log.warning("The setting %s was %r and is now %r.", key, old_value, new_value)
