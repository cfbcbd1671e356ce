"""Keeping a run within its limit on disk use."""

from pathlib import Path

from DeepCrazyhouse.data.store import GameStore
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.record import RLRecord, model_path, source_name


def keep_within_limit(run: Path, store: GameStore, record: RLRecord, gigabytes: float) -> None:
    """Delete the oldest generations' games and networks. The newest stay, as do the best network and the first."""
    networks = list(model_path(run, 0).parent.glob("*.onnx"))
    used = sum(path.stat().st_size for path in networks)
    used += sum(part.bytes for source in store.manifest.current for part in source.parts)
    for generation in record.generations[:-1]:
        if used <= gigabytes * 1e9:
            return
        if parts := store.source(name := source_name(generation.number)).parts:
            used -= sum(part.bytes for part in parts)
            store.drop(name)
        for path in networks if generation is not record.best else ():
            if path.stem.partition("-")[0] == model_path(run, generation.number).stem:
                used -= path.stat().st_size
                path.unlink()
    if used > gigabytes * 1e9:
        log.warning("%s needs %.3g GB for its newest generation alone, which is over max_disk_gb.", run, used / 1e9)
