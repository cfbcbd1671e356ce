"""The warnings that a conversion gives its user, and its message when no game is kept."""

from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.positions.chunks import SCORED_POSITIONS
from DeepCrazyhouse.data.store.bad_games import BAD_GAMES_LIST
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.manifest import Overlap, SourceRecord, count_skipped
from DeepCrazyhouse.data.store.overlap import warn_of_leak
from DeepCrazyhouse.progress import log

BAD_GAMES_SHOWN = 5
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
    return f"No game was found in {names}: it is empty, {other_cause}. {SCORED_POSITIONS.hint}"


def warn_of_lookalikes(sources: list[SourceRecord], variant: str) -> None:
    """Warn of each source whose untagged games seem to belong to another variant."""
    warnings = []
    for source in sources:
        other = next((chunk.looks_like for chunk in source.chunks if chunk.looks_like), None)
        if other:
            warnings.append(
                f"{source.name} looks like {other}, in whole or in part, while only {variant} is wanted. "
                f"{source.games:,} of its games were kept. Its {other} games need an output of their own and "
                f"--variant {other}. If they are {variant} after all, give them a Variant tag."
            )
    _warn_of_first_few(warnings)


def warn_of_overlap(dataset: Dataset, overlap: Overlap) -> None:
    if overlap.duplicates:
        log.info(
            "%s holds %s game(s) with the start and moves of another. --unique skips those too.",
            dataset.folder,
            f"{overlap.duplicates:,}",
        )
    for split, leaked in overlap.leaked.items():
        warn_of_leak(dataset, split, leaked)


def warn_of_sources(sources: list[SourceRecord]) -> None:
    """Warn of each source that is cut off or has no game."""
    cut_off = []
    empty = []
    for source in sources:
        if source.cut_off:
            content = "positions" if any(part.chains for part in source.parts) else "games"
            cut_off.append(f"{source.name} is cut off. The {content} before the cut were kept.")
        elif source.chunks and not source.parts and not count_skipped([source]):
            empty.append(f"No game was found in {source.name}.")
    _warn_of_first_few(cut_off)
    _warn_of_first_few(empty)


def explain_scored_positions(sources: list[SourceRecord]) -> None:
    """Say which scales were fitted, and warn if a filter has passed over scored positions."""
    with_chains = [source for source in sources if any(part.chains for part in source.parts)]
    for source in with_chains[:_MAX_WARNINGS_OF_A_KIND]:
        if source.score_factor:
            log.info(
                "Going by its results, a unit of score in %s is %.2f centipawns.", source.name, source.score_factor
            )
    if with_chains and with_chains[0].recipe.filters.model_copy(update={"keep_unfinished": False}) != Filters():
        log.warning("Filters apply only to games, and not to the scored positions of %s.", with_chains[0].name)


def warn_of_bad_games(bad_games: list[str], writer: DatasetWriter | None = None) -> None:
    """Show the first few bad games. If they belong to a dataset, say where the others are listed."""
    if not bad_games:
        return
    remark = ""
    if writer:
        is_listed = writer.may_write_bad_games_list()
        listing = "lists them all" if is_listed else "is someone else's, so they are not listed"
        remark = f"; {writer.folder / BAD_GAMES_LIST} {listing}"
    log.warning("Bad games were skipped%s.\n  %s", remark, "\n  ".join(bad_games))
