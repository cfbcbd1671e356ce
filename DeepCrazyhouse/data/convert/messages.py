"""What a conversion tells its user, beside the report."""

from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import BAD_GAMES, DatasetWriter
from DeepCrazyhouse.data.store.manifest import Overlap, SourceRecord, count_skipped
from DeepCrazyhouse.data.store.overlap import warn_of_leak
from DeepCrazyhouse.progress import log


def why_nothing(records: list[SourceRecord], variant: str, bad_games: list[str]) -> str:
    if skipped := count_skipped(records):
        return "\n".join([f"No {variant} game was kept. Skipped:", reasons.describe(skipped), *bad_games])
    names = ", ".join(record.name for record in records[:3])
    return f"No game was found in {names}: it is empty, {'cut off' if records[0].cut_off else 'or not PGN'}."


def warn_of_lookalikes(records: list[SourceRecord], variant: str) -> None:
    for record in records:
        if other := next((chunk.looks_like for chunk in record.chunks if chunk.looks_like), None):
            log.warning(
                "%s looks like %s, but its games without a Variant tag were read as %s, and %s of its games were kept. "
                "If it is %s, convert it into a dataset of its own with --variant %s.",
                *(record.name, other, variant, f"{record.games:,}", other, other),
            )


def warn_of_overlap(dataset: Dataset, overlap: Overlap) -> None:
    if overlap.duplicates:
        log.warning(
            "%s holds %s duplicate(s): games with the start and moves of another. "
            "Converting their files with --unique skips them.",
            dataset.folder,
            f"{overlap.duplicates:,}",
        )
    for split, leaked in overlap.leaked.items():
        warn_of_leak(dataset, split, leaked)


def warn_of_sources(records: list[SourceRecord], writer: DatasetWriter, bad_games: list[str]) -> None:
    first_with = {source.chunks[0].digest: source for source in reversed(writer.manifest.current) if source.games}
    for record in records:
        if (
            record.games
            and not record.unique
            and (twin := first_with.get(record.chunks[0].digest, record)) is not record
        ):
            log.warning("%s repeats games of %s. The dataset now holds them twice.", record.name, twin.name)
        if record.cut_off:
            log.warning("%s is cut off. The games before the cut were kept.", record.name)
        elif record.chunks and not record.parts and not count_skipped([record]):
            log.warning("No game was found in %s.", record.name)
    if bad_games:
        listing = "lists them all" if writer.may_list_bad_games() else "is someone else's, so they are not listed"
        log.warning("Bad games were skipped; %s %s.\n  %s", writer.folder / BAD_GAMES, listing, "\n  ".join(bad_games))
