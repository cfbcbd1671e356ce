"""The warnings that a conversion gives its user, and its message when no game is kept."""

from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.store.bad_games import BAD_GAMES_LIST
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.manifest import Manifest, Overlap, SourceRecord, count_skipped
from DeepCrazyhouse.data.store.overlap import LeakCount, warn_of_leak
from DeepCrazyhouse.progress import log

_MAX_NAMES_SHOWN = 3
_MAX_WARNINGS_OF_A_KIND = 10


def _warn_of_first_few(warnings: list[str]) -> None:
    for warning in warnings[:_MAX_WARNINGS_OF_A_KIND]:
        log.warning("%s", warning)
    if len(warnings) > _MAX_WARNINGS_OF_A_KIND:
        log.warning("So it is with %s more file(s).", f"{len(warnings) - _MAX_WARNINGS_OF_A_KIND:,}")


def why_no_game_was_kept(sources: list[SourceRecord], variant: str, bad_games: list[str]) -> str:
    skipped = count_skipped(sources)
    if skipped:
        return "\n".join([f"No {variant} game was kept. Skipped:", reasons.describe(skipped), *bad_games])
    names = ", ".join(source.name for source in sources[:_MAX_NAMES_SHOWN])
    other_cause = "cut off" if sources[0].cut_off else "or not PGN"
    return f"No game was found in {names}: it is empty, {other_cause}."


def warn_of_lookalikes(sources: list[SourceRecord], variant: str) -> None:
    """Warn of each source whose untagged games seem to belong to another variant."""
    warnings = []
    for source in sources:
        other_variants = [chunk.looks_like for chunk in source.chunks if chunk.looks_like]
        if other_variants:
            other = other_variants[0]
            warnings.append(
                f"{source.name} looks like {other}, in whole or in part, but the dataset is {variant}. "
                f"{source.games:,} of its games were kept. Convert its {other} games into a dataset of their own with "
                f"--variant {other}, or give a Variant tag to those that are {variant}."
            )
    _warn_of_first_few(warnings)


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
    repeated = []
    cut_off = []
    empty = []
    for source in sources:
        if source.games and not source.unique:
            earliest = earliest_by_first_digest.get(source.chunks[0].digest, source)
            if earliest is not source:
                repeated.append(f"{source.name} repeats games of {earliest.name}. The dataset now holds them twice.")
        if source.cut_off:
            cut_off.append(f"{source.name} is cut off. The games before the cut were kept.")
        elif source.chunks and not source.parts and not count_skipped([source]):
            empty.append(f"No game was found in {source.name}.")
    for warnings in (repeated, cut_off, empty):
        _warn_of_first_few(warnings)


def warn_of_bad_games(writer: DatasetWriter, bad_games: list[str]) -> None:
    """Show the first few bad games, and say where the others are listed."""
    if not bad_games:
        return
    is_listed = writer.may_write_bad_games_list()
    remark = "lists them all" if is_listed else "is someone else's, so they are not listed"
    log.warning("Bad games were skipped; %s %s.\n  %s", writer.folder / BAD_GAMES_LIST, remark, "\n  ".join(bad_games))
