"""An outside engine as the teacher, on every core."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from DeepCrazyhouse.arena.engines import start_engine
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.process_pool import ProcessPool
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.teachers.labels import PositionLabel, Teacher, label_game, play_game
from DeepCrazyhouse.teachers.relabelling import LabellingResult, check_relabelling, labelling_result, relabel

_GAMES_PER_CHUNK = 100
# A chunk of new games has at least this many for each worker, so that workers seldom wait for its last game.
_MIN_GAMES_PER_WORKER = 8
_VAL_SHARE = 0.05


def _engine_pool(teacher: Teacher, workers: int) -> ProcessPool:
    """Return a pool with a process for each engine, since reading an engine's output keeps an interpreter busy."""
    # The engine is started once here, so that a wrong command or option shows at once.
    start_engine(teacher.engine, teacher.options, teacher.variant).close()
    return ProcessPool("engine's", workers=workers)


def _with_labels(games: Games, labels_by_game: Iterable[list[PositionLabel]]) -> Games:
    labels = [label for game_labels in labels_by_game for label in game_labels]
    return games.labelled(
        [label.score for label in labels],
        [(label.policy_moves, label.policy_weights) for label in labels],
    )


def make_games(teacher: Teacher, output: Path, games: int, workers: int) -> LabellingResult:
    """Add to a dataset until it holds `games` games of this engine with these settings."""
    source_name = f"engine-made with {teacher.model_dump_json()}"
    if "seed" not in teacher.model_fields_set:
        # A random seed gives two folders different games. The name leaves it out, so that the command continues.
        teacher = teacher.model_copy(update={"seed": secrets.randbits(63)})
    games_per_chunk = max(_GAMES_PER_CHUNK, _MIN_GAMES_PER_WORKER * workers)
    with _engine_pool(teacher, workers) as pool, open_store(output, teacher.variant, _VAL_SHARE) as store:
        stored_games = store.source(source_name).games
        with progress_bar("playing", total=games, initial=min(stored_games, games), unit="game") as bar:
            for start in range(stored_games, games, games_per_chunk):
                numbers = range(start, min(start + games_per_chunk, games))
                played = []
                labels_by_game = []
                for game, labels in pool.map(play_game, [(teacher, number) for number in numbers]):
                    played.append(game)
                    labels_by_game.append(labels)
                    bar.update()
                store.add(source_name, _with_labels(Games.of(played), labels_by_game))
    return labelling_result(output, new_games=max(games - stored_games, 0))


def relabel_games(teacher: Teacher, dataset: Dataset, output: Path, workers: int) -> LabellingResult:
    """Copy a dataset with the engine's labels."""
    check_relabelling(dataset, output)
    source_name = f"labelled by {teacher.model_dump_json(exclude={'opening_plies', 'seed'})}"
    with _engine_pool(teacher, workers) as pool:

        def label(games: Games) -> Games:
            argument_lists = [
                (teacher, games.setups[setup_id], moves.tolist())
                for setup_id, moves in zip(games.setup_ids, games.move_lists(), strict=True)
            ]
            return _with_labels(games, pool.map(label_game, argument_lists))

        return relabel(dataset, output, source_name, label, _GAMES_PER_CHUNK)
