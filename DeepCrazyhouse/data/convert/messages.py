"""The warnings that a conversion gives its user, and its message when no game is kept."""

from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.store.bad_games import BAD_GAMES_LIST
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.manifest import Manifest, Overlap, SourceRecord, count_skipped
from DeepCrazyhouse.data.store.overlap import LeakCount, warn_of_leak
from DeepCrazyhouse.progress import log

_MAX_NAMES_SHOWN = 3


def why_no_game_was_kept(sources: list[SourceRecord], variant: str, bad_games: list[str]) -> str:
    skipped = count_skipped(sources)
    if skipped:
        return "\n".join([f"No {variant} game was kept. Skipped:", reasons.describe(skipped), *bad_games])
    names = ", ".join(source.name for source in sources[:_MAX_NAMES_SHOWN])
    other_cause = "cut off" if sources[0].cut_off else "or not PGN"
    return f"No game was found in {names}: it is empty, {other_cause}."


def warn_of_lookalikes(sources: list[SourceRecord], variant: str) -> None:
    """Warn of each source whose untagged games seem to belong to another variant."""
    for source in sources:
        other_variants = [chunk.looks_like for chunk in source.chunks if chunk.looks_like]
        if other_variants:
            log.warning(
                "%(name)s looks like %(other)s, but its games without a Variant tag were read as %(variant)s, "
                "and %(games)s of its games were kept. "
                "If it is %(other)s, convert it into a dataset of its own with --variant %(other)s.",
                {"name": source.name, "other": other_variants[0], "variant": variant, "games": f"{source.games:,}"},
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
        warn_of_leak(dataset, split, LeakCount(games=leaked, is_exact=True))


def warn_of_sources(sources: list[SourceRecord], manifest: Manifest) -> None:
    """Warn of each source that starts like an earlier source of the dataset, is cut off, or has no game."""
    earliest_by_first_digest: dict[str, SourceRecord] = {}
    for source in manifest.current:
        if source.games:
            earliest_by_first_digest.setdefault(source.chunks[0].digest, source)
    for source in sources:
        if source.games and not source.unique:
            earliest = earliest_by_first_digest.get(source.chunks[0].digest, source)
            if earliest is not source:
                log.warning("%s repeats games of %s. The dataset now holds them twice.", source.name, earliest.name)
        if source.cut_off:
            log.warning("%s is cut off. The games before the cut were kept.", source.name)
        elif source.chunks and not source.parts and not count_skipped([source]):
            log.warning("No game was found in %s.", source.name)


def warn_of_bad_games(writer: DatasetWriter, bad_games: list[str]) -> None:
    """Show the first few bad games, and say where the others are listed."""
    if not bad_games:
        return
    is_listed = writer.may_write_bad_games_list()
    remark = "lists them all" if is_listed else "is someone else's, so they are not listed"
    log.warning("Bad games were skipped; %s %s.\n  %s", writer.folder / BAD_GAMES_LIST, remark, "\n  ".join(bad_games))
