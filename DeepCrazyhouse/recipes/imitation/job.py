"""The job of `imitate`: pick a player's games, train on them, and give the model its way of playing."""

import collections
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import onnx

from crazyengine.errors import InputError
from crazyengine.evaluation.loading import open_bundled, open_network
from crazyengine.jit import Array
from crazyengine.model_paths import BUNDLED, BUNDLED_PREFIX, BUNDLED_VARIANT, HUMAN, INT8_FILE, MODEL_FILE
from crazyengine.player.persons import Person
from crazyengine.player.styles import STYLE_METADATA, Style, style_as_metadata
from crazyengine.rules.lookup import playable_variants, variant_name
from crazyengine.rules.variants import ALL_VARIANTS, covers, is_designed
from crazyengine.search.settings import SEARCH_METADATA
from DeepCrazyhouse.data.convert import messages
from DeepCrazyhouse.data.convert.converter import PGN2PlanesConverter
from DeepCrazyhouse.data.convert.selection import SelectedGames
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn.reasons import describe
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.store.game_keys import game_keys
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.data.store.manifest import Split
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.kinds.table import read_float32_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import parse_onnx
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.recipes.imitation.own_moves import openings_of, share_predicted
from DeepCrazyhouse.recipes.imitation.skill import rating_of, style_for_player
from DeepCrazyhouse.recipes.train import train_and_export
from DeepCrazyhouse.storage import sole_writer
from DeepCrazyhouse.text import fold
from DeepCrazyhouse.training.evaluation import evaluate_model
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import NETWORK_FILE

_HELD_OUT_SHARE = 0.1
_MIN_GAMES = 5
_MAX_EPOCHS = 6  # More passes only learn the games by heart.
_GAMES_READ_FOR_NAMES = 100_000
_NAMES_SHOWN = 5

# Until the job has ended, the model draws its move from the plain policy. A run continues only with the same metadata.
_WAY_OF_PLAYING = {
    STYLE_METADATA: json.dumps({"nodes": 1, "temperature": 1.0}),
    SEARCH_METADATA: json.dumps({"policy_temperature": 1.0, "check_prior_floor": 0.0}),
}


class ImitationResult(TypedDict):
    player: str
    variant: str
    games: int
    held_out_games: int
    skipped: dict[str, int]
    init: str
    policy_acc_before: float  # The share of the player's held-out moves that the start predicts.
    policy_acc: float  # Likewise for the model as it plays, with its openings and its caution.
    network_acc: float  # Likewise for its network alone.
    rating: int | None  # The player's, if the games state it.
    level: int  # The UCI_Elo at which the bundled network is as strong as the model.
    level_margin: int  # Its 95% interval reaches so far to each side.
    level_games: int
    best_step: int | None
    model: str
    quantized_model: str


def imitate(
    files: Sequence[str],
    player: str,
    folder: Path,
    *,
    init: Path | None = None,
    minutes: float = 5,
    variant: str | None = None,
    overrides: Sequence[str] = (),
) -> ImitationResult:
    """Train on the player's moves in `folder`, which gets the dataset `data` too. The same call continues the run."""
    folder = folder.expanduser()
    config = load_config("finetune", [f"minutes={minutes}", f"max_epochs={_MAX_EPOCHS}", *overrides])
    config.export_dir = folder
    RunFiles(folder).claim_all(np.inf)
    start = read_float32_model(init) if init else None
    selected = _games_of_player(files, player, _choose_variant(variant, start))
    variant = selected.variant
    games = _oldest_first(selected.games)
    init = init or _default_start(variant)
    data = folder / "data"
    is_held_out = _choose_held_out(games)
    learnt = games.select(np.flatnonzero(~is_held_out))
    held_out = games.select(np.flatnonzero(is_held_out))
    name = f"the moves of {fold(player)} in the games {content_name(games.moves.tobytes())}"
    _store({"train": learnt, "val": held_out}, name, data)
    log.info("Learning from %d %s games, and holding out %d.", len(learnt), variant, len(held_out))

    start = start or read_float32_model(init)
    models.set_metadata(start, **_WAY_OF_PLAYING)
    trained = train_and_export(data, config, start)
    before = evaluate_model(folder / NETWORK_FILE, data, "val", max_positions=trained["positions"], warn_of_data=False)

    log.info("Playing against the levels, to find the player's strength.")
    person = Person(open_network(folder / INT8_FILE, threads=1), open_bundled(variant), 0, openings_of(learnt))
    rating = rating_of(games, player)
    measured = style_for_player(games, person, rating)
    _write_style(folder, variant, measured.style)
    return ImitationResult(
        player=player,
        variant=variant,
        games=len(games),
        held_out_games=len(held_out),
        skipped=selected.skipped,
        init=str(init),
        policy_acc_before=before["policy_acc"],
        policy_acc=share_predicted(held_out, measured.style),
        network_acc=trained["policy_acc"],
        rating=rating,
        level=measured.level,
        level_margin=measured.margin,
        level_games=measured.games,
        best_step=trained["best_step"],
        model=str(folder / MODEL_FILE),
        quantized_model=str(folder / INT8_FILE),
    )


def _write_style(folder: Path, variant: str, style: Style) -> None:
    """Put the way of playing into both models. It holds for one variant, even if the network knows all."""
    with sole_writer(folder):
        RunFiles(folder).claim_models()
        for file in (folder / MODEL_FILE, folder / INT8_FILE):
            model = parse_onnx(file)
            models.set_metadata(model, variant=variant, **style_as_metadata(style))
            OwnFiles(folder, "weights").write(file, model.SerializeToString())


def _choose_variant(requested: str | None, start: onnx.ModelProto | None) -> str | None:
    playable = models.layout_of(start).variant if start else ALL_VARIANTS
    if not requested:
        return None if playable == ALL_VARIANTS else playable
    variant = variant_name(requested)
    if variant == ALL_VARIANTS:
        raise InputError("A model imitates a player in one variant. Name that, or leave --variant out.")
    if not covers(playable, variant):
        raise InputError(f"The model to start from plays {playable}, not {variant}.")
    return variant


def _default_start(variant: str) -> Path:
    """Return a bundled model. A convolutional one predicts people's moves better, but only two variants have one."""
    names = {"chess": BUNDLED_PREFIX + HUMAN, BUNDLED_VARIANT: BUNDLED.name}
    return Path(names.get(variant, BUNDLED_PREFIX + variant))


def _select(files: Sequence[str], **options: Any) -> SelectedGames:
    selected = PGN2PlanesConverter(pgn_dir=files, data_dir="", keep_unfinished=True, **options).select()
    (variant,) = playable_variants(selected.variant)  # This refuses xiangqi.
    if is_designed(variant.name):
        raise InputError(f"A bot needs a bundled network to judge its moves, and {variant.short_name} has none.")
    return selected


def _games_of_player(files: Sequence[str], player: str, variant: str | None) -> SelectedGames:
    """Return the player's games. Without a variant, that is the commonest in the files."""
    selected = _select(files, variant=variant, players=[player], own_moves=True)
    selected.warn()
    count = len(selected.games)
    if not count:
        raise _no_such_player(files, player, variant)
    if selected.skipped:
        log.info("Skipped:\n%s", describe(selected.skipped))
    if count < _MIN_GAMES:
        raise InputError(f"{player} has only {count} {selected.variant} game(s), but {_MIN_GAMES} are needed.")
    return selected


def _oldest_first(games: Games) -> Games:
    times = [_time_of(parse_tags(section)) for section in games.tag_sections()]
    # The sort is stable, so games without a date count as newer the later they stand in the files.
    return games.select(np.array(sorted(range(len(games)), key=times.__getitem__)))


def _time_of(tags: dict[str, str]) -> tuple[list[int], list[int]]:
    def numbers(*names: str) -> list[int]:
        found = ([int(digits) for digits in re.findall(r"[0-9]{1,9}", tags.get(name, ""))] for name in names)
        return next(filter(None, found), [])

    return numbers("UTCDate", "Date", "EndDate"), numbers("UTCTime", "StartTime", "Time", "EndTime")


def _no_such_player(files: Sequence[str], player: str, variant: str | None) -> InputError:
    variant, games, sources, bad_games = _select(files, variant=variant, max_games=_GAMES_READ_FOR_NAMES)
    if not len(games):
        return InputError(messages.why_no_game_was_kept(sources, variant, bad_games))
    names: collections.Counter[str] = collections.Counter()
    for tags in map(parse_tags, games.tag_sections()):
        names.update(tags[side] for side in ("White", "Black") if tags.get(side))
    commonest = ", ".join(f"{name!r} ({count:,})" for name, count in names.most_common(_NAMES_SHOWN)) or "none"
    return InputError(f"No {variant} game here was played by {player!r}. The commonest names: {commonest}.")


def _choose_held_out(games: Games) -> Array:
    """Return which games to hold out: a tenth, whose moves no training game has. The oldest game comes first.

    These are the newest games that were played only once. If there are too few, the rarest others follow together.
    """
    _, line_of_game, sizes = np.unique(game_keys(games), return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        raise InputError(f"All {len(games)} games have the same moves, so none can be held out to test the model.")
    newest_game = np.zeros(len(sizes), np.int64)
    np.maximum.at(newest_game, line_of_game, np.arange(len(games)))
    candidates = np.lexsort((-newest_game, sizes))[:-1]  # The last is left for training.
    wanted = max(round(_HELD_OUT_SHARE * len(games)), 1)
    count = np.searchsorted(np.cumsum(sizes[candidates]), wanted) + 1
    return np.isin(line_of_game, candidates[:count])


def _store(games_of_split: Mapping[Split, Games], name: str, data: Path) -> None:
    """Write the dataset. Raises InputError if the folder holds other games, which must not be mixed with these."""
    with open_store(data, games_of_split["train"].setups[0].variant, _HELD_OUT_SHARE) as store:
        if any(source.name != name for source in store.manifest.current):
            raise InputError(
                f"{data} holds other games. Choose another folder; --init starts there from this one's model."
            )
        for split, games in games_of_split.items():
            if not store.has(split):
                store.add(name, games, digest=split, split=split)
