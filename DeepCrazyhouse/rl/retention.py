"""Keeping a run within its limit on disk use. Only its own games and networks count, and only they are deleted."""

from collections.abc import Mapping
from pathlib import Path

from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.model_files import generation_files, is_generation
from DeepCrazyhouse.rl.record import RLRecord, source_name


def _bytes_used(store: GameStore, networks: Mapping[int, list[Path]]) -> int:
    """By the generations that `networks` has files for."""
    games = sum(part.bytes for number in networks for part in store.source(source_name(number)).parts)
    return games + sum(path.stat().st_size for paths in networks.values() for path in paths if path.is_file())


def keep_within_limit(run: Path, store: GameStore, record: RLRecord, gigabytes: float) -> None:
    """Delete the oldest generations' games and networks. The newest stay, as do the best network and the first."""
    limit = gigabytes * 1e9
    named = {number: generation_files(run, number) for number in range(len(record.generations) + 1)}
    if _bytes_used(store, named) <= limit:
        return  # without reading every network to see that it is ours
    networks = {number: [path for path in paths if is_generation(path, number)] for number, paths in named.items()}
    used = _bytes_used(store, networks)
    for generation in record.generations[:-1]:
        if used <= limit:
            return
        if parts := store.source(name := source_name(generation.number)).parts:
            used -= sum(part.bytes for part in parts)
            store.drop(name)
        if generation is not record.best:
            for path in networks[generation.number]:
                used -= path.stat().st_size
                path.unlink()
    if used > limit:
        log.warning("%s needs %.3g GB for its newest generation alone, which is over max_disk_gb.", run, used / 1e9)
