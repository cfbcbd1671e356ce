"""From a chunk of PGN to the games that are kept, and the reason why each other game is not.

A game keeps the first reason that applies to it, so the order of the steps in `read_chunk` matters. The cheap tests of
tags come first, and only the games that pass them are played.
"""

import collections
from dataclasses import dataclass

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.variants import ALL_VARIANTS
from DeepCrazyhouse.data.games import NO_RESULT, Games, Setup, unless_all_unknown
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.bad_games import BadGame, describe_bad_games
from DeepCrazyhouse.data.pgn.chunks import Chunk, count_lines
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.game_variants import GameVariants, find_variants
from DeepCrazyhouse.data.pgn.languages import skip_other_languages
from DeepCrazyhouse.data.pgn.legality import LegalityCheck
from DeepCrazyhouse.data.pgn.limits import MAX_BAD_GAMES_PER_CHUNK
from DeepCrazyhouse.data.pgn.results import settle_results, skip_truncated_games, written_results
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.pgn.setups import GameSetups, read_setups
from DeepCrazyhouse.data.pgn.variant_tags import UNKNOWN
from DeepCrazyhouse.data.ragged import take_rows


class NotPgnError(InputError):
    """A chunk holds so many bad games that listing them would take long and help nobody."""


@dataclass(frozen=True)
class ChunkGames:
    """What a chunk holds. A row is a game's number among all games in the text, whether kept or not."""

    games: Games  # only the kept games
    reasons: Array  # for each row, a code of the module `reasons`
    move_hashes: Array  # for each kept game, the hash that decides its split
    bad_games: dict[int, BadGame]  # by row
    lines: int  # how many lines of its source the chunk stands for
    untagged_variant: str | None = None  # the commonest variant of the untagged games that belong to another


def _bad_rows(scanned: ScannedChunk) -> list[int]:
    rows: list[int] = np.flatnonzero(np.isin(scanned.games["skip_reason"], reasons.FAULT_CODES)).tolist()
    if len(rows) > MAX_BAD_GAMES_PER_CHUNK:
        mebibytes = len(scanned.text) / 2**20
        raise NotPgnError(f"over {MAX_BAD_GAMES_PER_CHUNK:,} bad games lie within {mebibytes:.0f} MiB.")
    return rows


def _kept_games(scanned: ScannedChunk, setups: GameSetups, moves: Array, results: Array) -> Games:
    games = scanned.games
    kept = scanned.is_kept
    used_ids, setup_ids = np.unique(setups.setup_ids[kept], return_inverse=True)
    used_setups = [setups.setups[setup_id] for setup_id in used_ids]
    first_moves = games["first_move"][kept]
    lengths = games["plies"][kept]
    starts = games["start"][kept]
    tag_lengths = games["tags_end"][kept] - starts
    # Most files have no scores, and then nothing needs to be copied.
    evals = unless_all_unknown(scanned.lines.evals[: games["plies"].sum()])
    if len(evals):
        evals = unless_all_unknown(take_rows(evals, first_moves, lengths))
    return Games(
        setups=[setup for setup in used_setups if isinstance(setup, Setup)],
        setup_ids=setup_ids.astype(np.int32),
        lengths=lengths,
        results=results[kept],
        tag_lengths=tag_lengths,
        moves=take_rows(moves, first_moves, lengths),
        evals=evals,
        first_evals=unless_all_unknown(games["first_eval"][kept].astype(np.int16)),
        tags=take_rows(np.frombuffer(scanned.text, np.uint8), starts, tag_lengths),
    )


def _skip_other_variants(scanned: ScannedChunk, variant: str, chosen: str | None) -> GameVariants:
    """Find each game's variant, and skip the games that do not belong in a dataset of `variant`."""
    variants = find_variants(scanned, chosen or variant)
    if not chosen and variant != ALL_VARIANTS:
        variants = variants._replace(names=np.where(variants.is_tagged, variants.names, variant))
    scanned.skip(variants.names == UNKNOWN, "unknown_variant")
    wanted = [served.name for served in playable_variants(variant)]
    scanned.skip(~np.isin(variants.names, wanted), "other_variant")
    return variants


def _commonest_untagged_variant(scanned: ScannedChunk, variants: GameVariants) -> str | None:
    is_other = scanned.games["skip_reason"] == reasons.CODES["other_variant"]
    counts = collections.Counter(variants.names[is_other & ~variants.is_tagged].tolist())
    return max(counts, key=counts.__getitem__, default=None)


def legal_games(chunk: Chunk, variant: str, piece_letters: str | None = None) -> Array:
    """Return whether each game of a chunk is legal in `variant`, and not tagged as another."""
    scanned = ScannedChunk(chunk, piece_letters=piece_letters)
    setups = read_setups(scanned, _skip_other_variants(scanned, variant, chosen=None))
    LegalityCheck(scanned.lines, setups.first_positions(), setups.setup_ids).play_games()
    return scanned.is_kept


def read_chunk(
    chunk: Chunk, variant: str, filters: Filters, piece_letters: str | None = None, *, chosen: str | None = None
) -> ChunkGames:
    """Read a chunk for a dataset of `variant`. Raise NotPgnError if it holds too many bad games.

    With `chosen`, the user's choice for `find_variants`, an untagged game of another variant is skipped. Without it,
    every untagged game is played as `variant`, which suits a book, or a game whose variant is known already.
    """
    scanned = ScannedChunk(chunk, piece_letters=piece_letters)
    plies = scanned.games["plies"]
    if not chunk.at_end and not plies.any():
        # A whole chunk without a move may be a decompression bomb. Its games are marked as bad before the filters run,
        # because a game that a filter skips does not count towards the limits on bad games.
        scanned.skip(plies == 0, "no_moves")

    variants = _skip_other_variants(scanned, variant, chosen)
    for reason, passed in filters.verdicts(scanned.test_tag, plies):
        scanned.skip(~passed, reason)
    written = written_results(scanned)
    if not filters.keep_unfinished:
        scanned.skip(written.results == NO_RESULT, "unfinished")
    scanned.skip(plies == 0, "no_moves")
    setups = read_setups(scanned, variants)

    check = LegalityCheck(lines=scanned.lines, first_positions=setups.first_positions(), setup_ids=setups.setup_ids)
    resolved = check.play_games()
    skip_other_languages(chunk.text, check, piece_letters)
    skip_truncated_games(chunk.text, check)
    results = settle_results(scanned, written)

    games = _kept_games(scanned, setups, resolved.moves, results)
    if filters.own_moves:
        white, black = (filters.side_fits(scanned.test_tag, side)[scanned.is_kept] for side in ("White", "Black"))
        games = games.with_only_moves_of(white, black)
    return ChunkGames(
        games=games,
        reasons=scanned.games["skip_reason"].copy(),  # A view would keep all of the scanner's records in memory.
        move_hashes=resolved.hashes[scanned.is_kept],
        bad_games=describe_bad_games(scanned, _bad_rows(scanned), variants, setups),
        lines=count_lines(chunk.text) + chunk.dropped_lines,
        untagged_variant=_commonest_untagged_variant(scanned, variants),
    )
