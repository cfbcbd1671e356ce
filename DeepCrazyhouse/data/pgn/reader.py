"""From a chunk of PGN to the games that are kept, and an account of the others."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, covers
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games, Setup
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk, line_numbers
from DeepCrazyhouse.data.pgn.endings import is_won_on_board, skip_cut_games, written_results
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.languages import skip_other_languages
from DeepCrazyhouse.data.pgn.limits import MAX_BAD_GAMES_PER_CHUNK
from DeepCrazyhouse.data.pgn.notation import DROP
from DeepCrazyhouse.data.pgn.replay import Replay
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.pgn.variant_tags import UNKNOWN, UNTAGGED, read_variant_tag
from DeepCrazyhouse.data.ragged import take_rows
from DeepCrazyhouse.text import decode_text


class NotPgnError(InputError):
    """A chunk holds so many bad games that listing them would take long and help nobody."""


class BadGame(NamedTuple):
    line: int  # counted from the chunk's start
    reason: str
    detail: str


@dataclass(frozen=True)
class ChunkGames:
    """One entry per game in the text, but for `games`, which holds the kept ones."""

    games: Games
    reasons: Array
    move_hashes: Array
    bad_games: dict[int, BadGame]
    lines: int


@functools.lru_cache(maxsize=4096)
def _setup(variant: str, fen: str, chess960: bool) -> Setup | InputError:
    try:
        board = Setup(variant, fen or VARIANTS[variant].board_class.starting_fen, chess960).board()
    except InputError as error:
        return error
    return Setup(variant, board.fen(), board.chess960)


def _results(scanned: ScannedChunk) -> tuple[Array, Array]:
    """Each game's written result, and whether its tag contradicts it."""
    tag_ids, tags = scanned.column("Result", scanned.games["tag_agrees"] == 0)
    return written_results(scanned.games["marker"], tag_ids, tags)


def _setups(scanned: ScannedChunk, variants: Array, chess960: Array) -> tuple[Array, list[Setup | InputError]]:
    """`variants` are places in VARIANTS."""
    indices, fens = scanned.column("FEN", scanned.games["reason"] == reasons.KEPT)
    names, sizes = list(VARIANTS), (len(VARIANTS), len(fens), 2)
    distinct, setup_ids = np.unique(np.ravel_multi_index((variants, indices, chess960), sizes), return_inverse=True)
    keys = zip(*np.unravel_index(distinct, sizes), strict=True)
    return setup_ids, [_setup(names[variant], fens[fen], bool(is_960)) for variant, fen, is_960 in keys]


def _written_move(scanned: ScannedChunk, game: np.void, setup: Setup) -> str:
    start = setup.position[0]
    number, black = divmod(2 * int(start["fullmove_number"]) + int(start["side"]) + int(game["legal_plies"]), 2)
    word = scanned.text[game["reason_at"] : game["reason_at"] + 24].split()[0]
    return f"{number}{'...' if black else '.'} {decode_text(word)}"


def _hint(scanned: ScannedChunk, game: np.void, setup: Setup) -> str:
    """What the user can do about a move that was not played."""
    if game["reason"] == reasons.CODES["other_language"]:
        return " (another language? See --piece-letters)"
    is_drop = scanned.scan.tokens[game["first_token"] + game["legal_plies"]] >= DROP
    return " (a drop, as in crazyhouse. See --variant)" if is_drop and setup.variant != "crazyhouse" else ""


def read_chunk(chunk: Chunk, variant: str, filters: Filters, piece_letters: str | None = None) -> ChunkGames:
    scanned = ScannedChunk(chunk, piece_letters=piece_letters)
    games = scanned.games
    results, is_disputed = _results(scanned)
    # No filter may hide a whole chunk without a move, since a decompression bomb looks like that.
    scanned.skip(np.full(len(games), not (chunk.at_end or games["plies"].any())), "no_moves")

    tag_ids, tags = scanned.column("Variant")
    names, chess960 = (np.array(field)[tag_ids] for field in zip(*map(read_variant_tag, tags), strict=True))
    scanned.skip(names == UNKNOWN, "unknown_variant")
    places = {name: place for place, name in enumerate(VARIANTS) if covers(variant, name)}
    untagged = (
        np.where(games["has_drop"], places["crazyhouse"], places["chess"])
        if variant == ALL_VARIANTS
        else places[variant]
    )
    tagged = np.array([places.get(read_variant_tag(tag).name, -1) for tag in tags])[tag_ids]
    variants = np.where(names == UNTAGGED, untagged, tagged)
    scanned.skip(variants < 0, "other_variant")
    for reason, passed in filters.verdicts(scanned.passes, games["plies"]):
        scanned.skip(~passed, reason)
    scanned.skip((results == NO_RESULT) & (not filters.keep_unfinished), "unfinished")
    scanned.skip(games["plies"] == 0, "no_moves")
    setup_ids, setups = _setups(scanned, variants.clip(0), chess960)
    scanned.skip(np.array([isinstance(setup, InputError) for setup in setups], bool)[setup_ids], "bad_fen")

    boards = np.zeros(len(setups) + 1, POSITION)
    for i, setup in enumerate(setups):
        if isinstance(setup, Setup):
            boards[i] = setup.position[0]
    replay = Replay(scanned.scan, boards, setup_ids)
    moves, hashes = replay.run()
    skip_other_languages(chunk.text, replay, piece_letters)
    skip_cut_games(chunk.text, replay)
    is_won = is_won_on_board(games)
    results = np.where(is_won & (results != NO_RESULT), games["on_board"], results).astype(np.int8)
    scanned.skip(is_disputed & ~is_won, "result_conflict")

    bad = np.flatnonzero(np.isin(games["reason"], [reasons.CODES[name] for name in reasons.FAULTS]))
    if len(bad) > MAX_BAD_GAMES_PER_CHUNK:
        raise NotPgnError(f"over {MAX_BAD_GAMES_PER_CHUNK:,} bad games lie within {len(chunk.text) / 2**20:.0f} MiB.")
    *lines, line_count = line_numbers(chunk.text, [*games["reason_at"][bad].tolist(), len(chunk.text)])
    problems = {}
    for row, line in zip(bad.tolist(), lines, strict=True):
        game, setup = games[row], setups[setup_ids[row]]
        reason = reasons.NAMES[game["reason"]]
        if reason in ("illegal_move", "null_move", "other_language") and isinstance(setup, Setup):
            detail = _written_move(scanned, game, setup) + _hint(scanned, game, setup)
        else:
            detail = {"bad_fen": str(setup), "unknown_variant": tags[tag_ids[row]]}.get(reason, reasons.FAULTS[reason])
        problems[row] = BadGame(line, reason, detail[:200])

    kept = games["reason"] == reasons.KEPT
    used, kept_setup_ids = np.unique(setup_ids[kept], return_inverse=True)
    first_tokens, lengths, starts = (games[field][kept] for field in ("first_token", "plies", "start"))
    tag_lengths = games["tags_end"][kept] - starts
    evals = scanned.scan.evals[: games["plies"].sum()]
    evals = take_rows(evals, first_tokens, lengths) if (evals != NO_EVAL).any() else evals[:0]
    collected = Games(
        setups=[setup for i in used if isinstance(setup := setups[i], Setup)],
        setup_ids=kept_setup_ids.astype(np.int32),
        lengths=lengths,
        results=results[kept],
        tag_lengths=tag_lengths,
        moves=take_rows(moves, first_tokens, lengths),
        evals=evals if (evals != NO_EVAL).any() else evals[:0],
        policy_lengths=np.zeros(0, np.int16),
        masked=np.zeros(0, bool),
        tags=take_rows(np.frombuffer(chunk.text, np.uint8), starts, tag_lengths),
        policy_moves=np.zeros(0, np.int16),
        policy_weights=np.zeros(0, np.float16),
    )
    return ChunkGames(collected, games["reason"], hashes, problems, line_count + chunk.dropped_lines)
