"""Opening a run. A new run gets its generation 0, and a stored run is checked against the command that continues it."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from crazyengine.errors import InputError
from crazyengine.kinds import find_layout, layout_named
from crazyengine.player.styles import STYLE_METADATA
from crazyengine.rules.lookup import playable_variants, variant_name
from crazyengine.rules.variants import covers, is_designed
from crazyengine.search.settings import SEARCH_METADATA
from DeepCrazyhouse.arena.elo import Sprt
from DeepCrazyhouse.arena.openings import book_openings
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.samples import join_samples, samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.devices import CPU, find_device
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import (
    KIND_OF_MODEL_TYPE,
    build_network,
    model_type_for_self_play,
    nearest_bundled,
    read_float32_model,
    reshaped_start,
    start_for_variant,
)
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.config import GateSettings, RLConfig
from DeepCrazyhouse.rl.gate import check_anchor, suits_gate
from DeepCrazyhouse.rl.model_files import write_generation
from DeepCrazyhouse.rl.record import RLRecord, model_path
from DeepCrazyhouse.rl.resolution import RunSettings, preset_of, resolve
from DeepCrazyhouse.rl.run_folder import claim_checkpoints, claim_run
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.training.backend_choice import choose_machine
from DeepCrazyhouse.training.config import NetworkSettings, TrainObjects
from DeepCrazyhouse.training.schedules import make_plan

DEFAULT_VARIANT = "crazyhouse"
_CALIBRATION_GAMES = 16


def open_run(
    request: RLConfig, init: Path | None, variant: str | None, playing_cores: int = 1, cluster_has_gpu: bool = False
) -> RLRecord:
    """Return the record of the run in `request.export_dir`, with the settings that are now in force.

    The caller holds the folder's lock, and saves the record.
    """
    run = request.export_dir
    variant = variant_name(variant) if variant else None
    record = claim_run(run, request.generations or math.inf, writes_logs=request.log_metrics_to_tensorboard)
    is_new_run = record is None
    if record is None:
        record, start = _new_run(request, init, variant, cluster_has_gpu)
    elif init and _origin_of(_read_starting_network(init, request.layout, variant or record.variant)) != record.origin:
        raise InputError(
            f"{run} holds a run that began from another network than {init}. "
            "Leave out --init to go on with it, or choose another folder."
        )
    else:
        start = read_model(model_path(run, 0))
    playable_variants(record.variant)  # It raises InputError for a variant that the engine cannot play.
    if variant not in (None, record.variant):
        raise InputError(f"The network is for {record.variant}, not {variant}.")

    values = resolve(request, start, playing_cores, continued=None if is_new_run else record)
    settings = RunSettings.of(values, run)
    _check_settings(settings, record.variant)
    if settings.loop.continuous:
        claim_checkpoints(run, is_new_run=is_new_run)
    if is_new_run:
        _write_generation_zero(run, start)
    else:
        earlier = RunSettings.of(record.settings, run)
        _warn_of_changes(before=earlier.flat(), now=settings.flat())
        _repeat_unsuitable_gate_match(record, settings.loop, played_under=earlier.loop)
    defaulted = sorted(values.keys() - request.given())
    return record.model_copy(update={"settings": values, "defaulted": defaulted, "finished": False})


def _new_run(
    request: RLConfig, init: Path | None, variant: str | None, cluster_has_gpu: bool
) -> tuple[RLRecord, onnx.ModelProto]:
    """Return the record of a run that has no settings yet, and its starting network."""
    given = request.given()
    chooses_network = given.keys() & {"width", "features", "layout"} or given.get("model_type") not in (None, "sparse")
    if variant and is_designed(variant) and not chooses_network:
        init = init or nearest_bundled(variant)
    if init:
        start = _read_starting_network(init, request.layout, variant)
    else:
        start = _build_random_network(request, variant, cluster_has_gpu)
    origin = _origin_of(start)
    start = reshaped_start(request, start)
    layout = models.layout_of(start)
    record = RLRecord(variant=layout.variant, layout=layout.name, origin=origin, settings={})
    _prepare_start(start)
    return record, start


def _repeat_unsuitable_gate_match(record: RLRecord, gate: GateSettings, *, played_under: GateSettings) -> None:
    """Send an unfinished generation back to its gate match, if the gate has changed and needs another match."""
    generation = record.in_progress
    is_undecided = generation and generation.stage in ("anchor", "promote") and not generation.promoted
    if generation and is_undecided and not suits_gate(gate, generation, played_under=played_under):
        generation.stage = "arena"


def _read_starting_network(path: Path, layout: str | None, variant: str | None) -> onnx.ModelProto:
    """Return the model in a file. One that plays all variants is narrowed to the run's variant."""
    model = models.with_batch_size(read_float32_model(path, layout), None)
    if variant and covers(models.layout_of(model).variant, variant):
        models.set_metadata(model, variant=variant)
    return start_for_variant(model, variant) if variant else model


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


def _build_random_network(request: RLConfig, variant: str | None, cluster_has_gpu: bool) -> onnx.ModelProto:
    if not variant:
        named_layout = layout_named(request.layout or "")
        variant = named_layout.variant if named_layout else DEFAULT_VARIANT
    playable_variants(variant)  # It raises InputError for a variant that the engine cannot play.

    def has_gpu() -> bool:
        return (cluster_has_gpu and request.context != CPU) or find_device(request.context, request.device_id) != CPU

    layout = find_layout(request.layout, variant) if request.layout or is_designed(variant) else None
    model_type = model_type_for_self_play(request, layout, has_gpu)
    preset = preset_of(KIND_OF_MODEL_TYPE[model_type])
    network = NetworkSettings.picked_from(preset | request.given() | {"model_type": model_type})
    return build_network(network, find_layout(network.layout_name, variant), request.seed)


def _write_generation_zero(run: Path, model: onnx.ModelProto) -> None:
    """Write the starting network's files. It first plays a few quick games, on which its int8 form is calibrated."""
    layout = models.layout_of(model)
    parts: list[Games] = []
    player = SelfPlay(SelfPlayConfig(simulations=2, max_plies=100, context=CPU, cpu_count=1), layout.variant)
    player.play_model(model, GameRequest(name="", seed=[], store=parts.append, games=_CALIBRATION_GAMES))
    samples = join_samples([samples_of(games) for games in parts])
    write_generation(run, 0, model, layout.encode(samples.positions))


def _check_settings(settings: RunSettings, variant: str) -> None:
    """Try out what the later stages need, so that a mistake shows now and not after a generation of self-play."""
    loop = settings.loop
    training = settings.training
    if loop.gate != "off" and not loop.arena_games:
        raise InputError("A gate needs arena_games above 0. Without a match, set gate=off.")
    if loop.anchor_lead and not loop.anchor and loop.anchor_nodes not in (None, loop.arena_nodes):
        raise InputError("With anchor_lead, anchor_nodes must equal arena_nodes, or every new anchor adds a handicap.")
    if not training.mask_illegal_moves:
        training.kind.require(Capability.UNMASKED_POLICY)
    Sprt(elo0=loop.sprt_elo0, elo1=loop.sprt_elo1)
    make_plan(training, TrainObjects(), 1)
    training.check_loss()
    # With both on "auto" some machine is always found, and importing a framework here would waste seconds.
    if training.framework != "auto" or training.context != "auto" or loop.continuous:
        machine = choose_machine(training)
        # On a GPU, the trainer would capture its CUDA graph while the players capture theirs.
        if loop.continuous and machine.device != CPU:
            raise InputError("continuous=true trains on the CPU only, so it needs --device cpu.")
    if loop.supervised_data:
        _check_supervised_data(Dataset(loop.supervised_data), variant)
    check_anchor(settings, variant)
    if settings.selfplay.book:
        book_openings(1, variant, settings.selfplay.book, plies=0, seed=0, chess960=settings.selfplay.chess960)


def _check_supervised_data(dataset: Dataset, variant: str) -> None:
    dataset.warn_if_half_converted()
    parts = dataset.parts(dataset.first_split("train"))
    dataset.games(parts[0])  # It raises InputError if the dataset holds only positions.
    if not covers(variant, dataset.variant):
        raise InputError(f"The run is for {variant}, but {dataset.folder} holds {dataset.variant} games.")


def _warn_of_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    for key, value in now.items():
        if before[key] != value:
            log.warning("The setting %s was %r and is now %r.", key, before[key], value)
