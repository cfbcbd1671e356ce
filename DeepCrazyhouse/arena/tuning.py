"""`tune`: finding a model's search constants by SPSA, and confirming them by a match."""

import dataclasses
import hashlib
import itertools
import json
import time
from pathlib import Path
from typing import TypedDict

import chess
import numpy as np
import onnx
import platformdirs
import pydantic

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError
from crazyengine.model_paths import model_file
from crazyengine.player.compilation import compile_search
from crazyengine.player.styles import style_of_model
from crazyengine.search.settings import SEARCH_METADATA, completed, settings_of_model, with_constants
from DeepCrazyhouse.arena import spsa
from DeepCrazyhouse.arena.match import play_match
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.results import MatchSummary
from DeepCrazyhouse.arena.score import MatchScore
from DeepCrazyhouse.arena.tournament import MatchSettings, choose_openings, choose_variant
from DeepCrazyhouse.export.claims import check_source_is_kept, claim_onnx
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.storage import read_record, sole_writer_of_file, write_file, write_record

_SHARE_OF_TIME_FOR_THE_MATCH = 0.2
_PAIRS_PER_WORKER = 2  # In each trial.
_OPENINGS_AT_ONCE = 256


class TuningRecord(pydantic.BaseModel):
    """How far a tuning has come. It is stored after every trial."""

    format_version: int = 1
    task: str  # A hash of the model and of the kind of games.
    constants: dict[str, float]
    pairs: int = 0
    seconds: float = 0.0
    confirmed_constants: dict[str, float] = {}  # The latest that a match has confirmed.
    # A later command that leaves these out goes on with them.
    nodes: int | None = None
    variant: str | None = None
    book: str | None = None


class TuningResult(TypedDict):
    games: int  # Those of the trials, without the match.
    constants_before: dict[str, float]
    constants: dict[str, float]
    match: MatchSummary  # The new constants against the old ones.
    confirmed: bool  # The match's whole interval lies above zero.
    output: str | None  # The file has the latest constants that were confirmed, or else the model's own.
    record: str


class _Trials:
    """Plays the model against itself with different constants, from ever new openings."""

    def __init__(self, player: PlayerSpec, settings: MatchSettings, seed: list[int]) -> None:
        self._player = player
        self._workers = settings.workers or usable_cores()
        self.rng = np.random.default_rng(seed)
        variant = choose_variant([player], settings.variant)

        def draw_openings() -> list[chess.Board]:
            seed = int(self.rng.integers(2**31))
            return choose_openings(
                [player], variant, dataclasses.replace(settings, games=2 * _OPENINGS_AT_ONCE, seed=seed)
            )

        # The first openings are drawn now, so that a bad book is reported before anything is written.
        later_openings = itertools.chain.from_iterable(iter(draw_openings, None))
        self._openings = itertools.chain(draw_openings(), later_openings)

    def play(self, first: spsa.Constants, second: spsa.Constants, score: MatchScore) -> None:
        own_settings = settings_of_model(self._player.network)
        players = [self._player.with_settings(with_constants(own_settings, each)) for each in (first, second)]
        openings = list(itertools.islice(self._openings, _PAIRS_PER_WORKER * self._workers))
        for pair in play_match(players[0], players[1], openings, workers=self._workers):
            score.add(pair)


def tune_model(
    path: Path,
    minutes: float,
    output: Path | None,
    settings: MatchSettings,
    *,
    nodes: int | None = None,
    layout: str | None = None,
) -> TuningResult:
    """Tune for `minutes` in all, counting those of earlier calls with the same model, games and `output`."""
    model = read_model(path, layout=layout)
    if output and is_record(_record_beside(output), TuningRecord):
        stored = read_record(_record_beside(output), TuningRecord)
        nodes = nodes or stored.nodes
        settings = dataclasses.replace(settings, variant=settings.variant or stored.variant)
    nodes = nodes or models.layout_of(model).kind.tuning_nodes
    player = PlayerSpec(str(path.expanduser()), nodes, layout=layout)
    if style_of_model(player.network).nodes:
        raise InputError(f"{path} plays like a person, without a search, so there is nothing to tune.")
    before = spsa.tuned_constants(settings_of_model(player.network), player.network.layout.kind.search_settings)

    facts = (models.fingerprint(model), nodes, choose_variant([player], settings.variant))
    task = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    record_file = platformdirs.user_cache_path("deepcrazyhouse") / "tuning" / f"{task}.json"
    record = TuningRecord(task=task, constants=before)
    if not (output and _record_beside(output).exists()):
        # The user may have tuned without an output, and now wants the model.
        record = _open_record(record_file, record)
    if output:
        output = output.expanduser()
        check_source_is_kept(model_file(path.expanduser()), [output])
        claim_onnx([output], named_by_user=output)
        record_file = _record_beside(output)
        record = _open_record(record_file, record)

    before = {name: before[name] for name in record.constants}
    record.nodes = nodes
    record.variant = settings.variant
    if output and record.book and not settings.book:
        settings = dataclasses.replace(settings, book=Path(record.book))
    record.book = str(settings.book.expanduser().resolve()) if settings.book else None

    trials = _Trials(player, settings, seed=[abs(settings.seed), record.pairs])
    compile_search(player.network)
    seconds_for_match = 60 * minutes * _SHARE_OF_TIME_FOR_THE_MATCH
    with sole_writer_of_file(output or record_file):
        _tune(trials, record, record_file, seconds=60 * minutes - seconds_for_match)
        constants = {name: round(value, 3) for name, value in record.constants.items()}
        match = _confirm(trials, constants, before, seconds_for_match)
        is_confirmed = (match["elo_low"] or 0) > 0
        if is_confirmed:
            record.confirmed_constants = constants
            write_record(record_file, record)
        if output:
            _write_model(output, model, record.confirmed_constants)
    return TuningResult(
        games=2 * record.pairs,
        constants_before=before,
        constants=constants,
        match=match,
        confirmed=is_confirmed,
        output=str(output) if output else None,
        record=str(record_file),
    )


def _write_model(output: Path, model: onnx.ModelProto, constants: spsa.Constants) -> None:
    """Write the model, with these constants on top of its own."""
    if constants:
        carried = {**json.loads(models.metadata(model).get(SEARCH_METADATA, "{}")), **constants}
        models.set_metadata(model, **{SEARCH_METADATA: json.dumps(carried)})
    write_file(output, model.SerializeToString())


def _record_beside(output: Path) -> Path:
    return Path(f"{output.expanduser()}.tuning.json")


def _open_record(file: Path, new: TuningRecord) -> TuningRecord:
    claim([file], lambda path: is_record(path, TuningRecord))
    if not file.exists():
        return new
    record = read_record(file, TuningRecord)
    if record.task != new.task:
        raise InputError(
            f"{file} holds the tuning of another model, variant or node limit. Delete it, or choose another output."
        )
    log.info("Continuing after %s games, from %s.", f"{2 * record.pairs:,}", file)
    # Another release may tune other constants. A tuning goes on with those that it began with, as far as they exist.
    record.constants = {name: value for name, value in completed(record.constants).items() if name in new.constants}
    return record


def _tune(trials: _Trials, record: TuningRecord, record_file: Path, seconds: float) -> None:
    with progress_bar("tuning", total=round(seconds), initial=round(min(record.seconds, seconds)), unit="s") as bar:
        while record.seconds < seconds:
            began = time.monotonic()
            direction = spsa.draw_direction(record.constants, trials.rng)
            score = MatchScore(names=("up", "down"))
            trials.play(spsa.moved(record.constants, direction, 1), spsa.moved(record.constants, direction, -1), score)
            record.constants = spsa.updated(record.constants, direction, score.wins - score.losses, record.pairs)
            record.pairs += score.games // 2
            record.seconds += time.monotonic() - began
            write_record(record_file, record)
            bar.update(round(min(record.seconds, seconds)) - bar.n)


def _confirm(trials: _Trials, tuned: spsa.Constants, before: spsa.Constants, seconds: float) -> MatchSummary:
    """Play the tuned constants against the old ones. The clock ends the match, not the score, so its Elo is fair."""
    score = MatchScore(names=("The new constants", "the old ones"))
    began = time.monotonic()
    with progress_bar("confirming", total=round(seconds), unit="s") as bar:
        while not score.games or (time.monotonic() - began < seconds and not score.only_repeats):
            trials.play(tuned, before, score)
            bar.update(round(min(time.monotonic() - began, seconds)) - bar.n)
    return score.summary()
