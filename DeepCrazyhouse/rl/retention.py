"""Keeping a run within max_disk_gb. Only the run's own games and networks count, and only they are deleted."""

from pathlib import Path

from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.config import BYTES_PER_GB
from DeepCrazyhouse.rl.model_files import generation_files, own_models
from DeepCrazyhouse.rl.record import RLRecord, source_name


def keep_within_limit(
    run: Path, store: GameStore, record: RLRecord, gigabytes: float, anchor: str | None = None
) -> None:
    """Delete games and networks, oldest first, until the run is small enough. The user is told of each deletion.

    The newest generation always stays, and so do the networks of the best, the anchor and generation 0.
    """
    limit = gigabytes * BYTES_PER_GB
    own = own_models(run, record)
    numbers = range(len(record.generations) + 1)
    model_files = {number: [path for path in generation_files(run, number) if path in own] for number in numbers}
    used = sum(path.stat().st_size for paths in model_files.values() for path in paths)
    used += sum(part.bytes for number in numbers for part in store.source(source_name(number)).parts)
    for generation in record.generations[:-1]:
        if used <= limit:
            return
        deleted = []
        source = store.source(source_name(generation.number))
        if source.parts:
            used -= sum(part.bytes for part in source.parts)
            deleted.append(f"{source.games:,} games")
            store.drop(source.name)
        generation.deleted_games = generation.selfplay.get("games", 0)
        is_named_anchor = any(str(path.resolve()) == anchor for path in model_files[generation.number])
        is_needed = generation is record.best or generation is record.latest_anchor or is_named_anchor
        if model_files[generation.number] and not is_needed:
            for path in model_files[generation.number]:
                used -= path.stat().st_size
                path.unlink()
            deleted.append("network")
        if deleted:
            what = " and the ".join(deleted)
            log.warning("Deleted the %s of generation %d, since max_disk_gb is %g.", what, generation.number, gigabytes)
    if used > limit:
        used_gb = used / BYTES_PER_GB
        log.warning("%s needs %.3g GB for its newest generation alone, which is over max_disk_gb.", run, used_gb)
