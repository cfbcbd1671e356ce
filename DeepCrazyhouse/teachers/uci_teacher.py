"""An outside engine as the teacher, on every core."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from DeepCrazyhouse.arena.engines import start_engine
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.process_pool import ProcessPool
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.teachers.labels import Lesson, Teacher, play_game, review_game
from DeepCrazyhouse.teachers.relabelling import check_source, relabel, totals

T = TypeVar("T")

_GAMES_PER_PIECE = 100
_VAL_SHARE = 0.05


def _engine_pool(teacher: Teacher, workers: int) -> ProcessPool:
    start_engine(teacher.engine, teacher.options, teacher.variant).close()
    return ProcessPool("engine's", workers=workers)


def _labelled(games: Games, lessons: Iterable[Lesson]) -> Games:
    evals, policies = zip(*lessons, strict=True)
    return games.labelled([score for own in evals for score in own], [policy for own in policies for policy in own])


def make_games(teacher: Teacher, output: Path, games: int, workers: int) -> dict[str, Any]:
    """Add to a dataset until it holds `games` of this engine and these settings."""
    name = f"engine-made with {teacher.model_dump_json()}"
    if "seed" not in teacher.model_fields_set:
        # So that two folders get different games. The name leaves this seed out, so that the command continues.
        teacher = teacher.model_copy(update={"seed": secrets.randbits(63)})
    with (
        _engine_pool(teacher, workers) as room,
        open_store(output, teacher.variant, _VAL_SHARE) as store,
    ):
        before = store.source(name).games
        with progress_bar("playing", total=games, initial=min(before, games), unit="game") as bar:
            size = max(_GAMES_PER_PIECE, 8 * workers)
            for start in range(before, games, size):
                played = []
                for game in room.map(play_game, [(teacher, n) for n in range(start, min(start + size, games))]):
                    played.append(game)
                    bar.update()
                store.add(name, _labelled(Games.of([game for game, _ in played]), (lesson for _, lesson in played)))
    return {**totals(output), "new_games": max(games - before, 0)}


def relabel_games(teacher: Teacher, dataset: Dataset, output: Path, workers: int) -> dict[str, Any]:
    check_source(dataset, output)
    name = f"labelled by {teacher.model_dump_json(exclude={'opening_plies', 'seed'})}"
    with _engine_pool(teacher, workers) as room:

        def label(games: Games) -> Games:
            moves = (own.tolist() for own in games.move_lists())
            setups = (games.setups[i] for i in games.setup_ids)
            return _labelled(
                games, room.map(review_game, [(teacher, *game) for game in zip(setups, moves, strict=True)])
            )

        return relabel(dataset, output, name, label, _GAMES_PER_PIECE)
