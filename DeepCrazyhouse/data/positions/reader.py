"""From a chunk of scored positions to games, and the reason why each other position is not kept."""

import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, XIANGQI
from DeepCrazyhouse.data.games import Games, PositionSetups
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.bad_games import MAX_DETAIL_LENGTH, BadGame
from DeepCrazyhouse.data.pgn.chunks import Chunk, count_lines, line_numbers
from DeepCrazyhouse.data.pgn.limits import MAX_BAD_GAMES_PER_CHUNK
from DeepCrazyhouse.data.pgn.reader import ChunkGames
from DeepCrazyhouse.data.positions import binpack
from DeepCrazyhouse.data.positions.entries import ANY_VARIANT, CHESS, Entries
from DeepCrazyhouse.data.positions.forms import BINPACK, FORMS
from DeepCrazyhouse.data.positions.scores import fitted_factor, stored_evals
from DeepCrazyhouse.data.store.game_keys import game_keys
from DeepCrazyhouse.text import decode_text

_BYTES_FOR_VARIANT = 64 << 10
_MIN_BYTES_OF_A_FEN = 20
_MIN_BYTES_OF_A_CHAIN = 8  # A sound chain of a binpack has 34, but a skipped entry breaks it in two.


class PositionChunk(Chunk):
    """A piece of a source that starts and ends between scored positions."""

    def __init__(self, text: list[bytes], form: str, at_end: bool = False) -> None:
        super().__init__(text, at_end)
        self.form = form  # a key of FORMS
        self.fitted_factor: float | None = None  # the centipawns for a unit of score, as the source's results give them
        self.lacks_last_entry = False  # whether a text ended within an entry, which was dropped
        self._entries_of_chess: tuple[Entries, bytes] | None = None  # `fit_factor` leaves these for one more use.

    def entries(self, variant: str = "chess", assumed_variant: str = "chess") -> tuple[Entries, bytes]:
        """Return the entries for a dataset of `variant`, and the text that their offsets refer to."""
        left_over = self._entries_of_chess
        self._entries_of_chess = None
        if left_over and variant == assumed_variant == "chess":
            return left_over
        if self.form == BINPACK.name:
            capacity = 8 * self.size // binpack.MIN_BITS_OF_AN_ENTRY
            chains = self.size // _MIN_BYTES_OF_A_CHAIN
        else:
            capacity = self.size // 2 + 1
            chains = self.size // _MIN_BYTES_OF_A_FEN
        code = ANY_VARIANT if variant in (ALL_VARIANTS, XIANGQI) else find_variant(variant).code
        assumed_code = CHESS if assumed_variant in (ALL_VARIANTS, XIANGQI) else find_variant(assumed_variant).code
        entries = Entries.allocate(code, assumed_code, entries=capacity, chains=chains)
        text = FORMS[self.form].read(self.text, entries)
        return entries.filled(), self.text if text is None else text

    def first_variants(self, count: int) -> list[str]:
        """Return the variants that up to so many of the first chains show. One that shows none counts as chess."""
        start = PositionChunk([self.text[:_BYTES_FOR_VARIANT]], self.form)
        names = list(VARIANTS)
        return [names[code] for code in start.entries(ALL_VARIANTS)[0].starts["variant"][:count]]

    def fit_factor(self) -> float | None:
        """Return the factor that this chunk's results give. Skipped entries count too, so any variant will do."""
        min_positions = FORMS[self.form].min_positions_to_fit
        if min_positions is None or self.size < min_positions:
            return None
        self._entries_of_chess = self.entries()
        rows = self._entries_of_chess[0].rows
        return fitted_factor(rows["score"], rows["result"], min_positions)


def _games_of(entries: Entries, factor: float) -> Games:
    """Return each chain as a game."""
    stored = entries.rows.compress(entries.rows["is_stored"])
    firsts = np.flatnonzero(stored["starts_chain"])
    is_masked = stored["reason"] != reasons.KEPT
    games = Games(
        setups=PositionSetups(entries.starts),
        setup_ids=np.arange(len(firsts), dtype=np.int32),
        lengths=np.diff(firsts, append=len(stored)).astype(np.int32),
        results=stored["result"][firsts],
        tag_lengths=np.zeros(len(firsts), np.int32),
        moves=stored["move"].copy(),
        masked=is_masked if is_masked.any() else is_masked[:0],
        tags=np.zeros(0, np.uint8),
    )
    return games.with_evals(stored_evals(stored["score"], factor))


def _bad_entries(chunk: PositionChunk, text: bytes, rows: Array) -> dict[int, BadGame]:
    """Describe the first of the entries that are bad. In a binpack, an entry's number stands in for its line."""
    numbers = np.flatnonzero(np.isin(rows["reason"], reasons.FAULT_CODES))[:MAX_BAD_GAMES_PER_CHUNK].tolist()
    offsets = rows["offset"][numbers].tolist()
    is_binary = chunk.form == BINPACK.name
    lines = offsets if is_binary else line_numbers(text, offsets)
    written_lines = chunk.text.splitlines() if numbers and not is_binary else []
    bad_entries = {}
    for number, line in zip(numbers, lines, strict=True):
        reason = reasons.NAMES[rows["reason"][number]]
        detail = decode_text(written_lines[line][:MAX_DETAIL_LENGTH]) if written_lines else reasons.FAULTS[reason]
        bad_entries[number] = BadGame(line=line, reason=reason, detail=detail)
    return bad_entries


def read_positions(chunk: PositionChunk, variant: str, assumed_variant: str) -> ChunkGames:
    """Read a chunk for a dataset of `variant`. The result has a row for each chain, and for each skipped position."""
    entries, text = chunk.entries(variant, assumed_variant)
    rows = entries.rows
    games = _games_of(entries, chunk.fitted_factor or FORMS[chunk.form].usual_factor)

    # Chains that seem to come from one game share the sum of their keys, and so stay in one split.
    starts_game = rows["is_neighbour"].compress(rows["starts_chain"]) == 0
    hashes = np.add.reduceat(game_keys(games), np.flatnonzero(starts_game))[np.cumsum(starts_game) - 1]

    # A chain is represented by its first position that is learnt. One without any is dropped.
    learnt = np.flatnonzero(rows["reason"] == reasons.KEPT)
    chain_of_learnt = np.cumsum(rows["starts_chain"], dtype=np.int32)[learnt] - 1
    is_first_learnt = np.diff(chain_of_learnt, prepend=-1) != 0
    kept_chains = chain_of_learnt[is_first_learnt]
    has_row = rows["reason"] != reasons.KEPT
    has_row[learnt[is_first_learnt]] = True
    listed = rows.compress(has_row)

    lines = len(rows) if chunk.form == BINPACK.name else count_lines(chunk.text)
    reason_codes = listed["reason"].astype(np.int32)
    bad_entries = _bad_entries(chunk, text, listed)
    if chunk.lacks_last_entry:
        bad_entries[len(listed)] = BadGame(line=lines, reason="truncated", detail=reasons.FAULTS["truncated"])
        reason_codes = np.append(reason_codes, reasons.TRUNCATED)
    return ChunkGames(
        games=games if len(kept_chains) == len(games) else games.select(kept_chains),
        reasons=reason_codes,
        move_hashes=hashes[kept_chains],
        bad_games=bad_entries,
        lines=lines,
    )
