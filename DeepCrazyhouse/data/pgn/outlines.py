"""Where each game of a text lies and which variant it is, for readers that take the games one by one."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.game_variants import find_variants
from DeepCrazyhouse.data.pgn.reader import legal_games
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk


class GameOutline(NamedTuple):
    """What is known of a game before its moves are read. The offsets are bytes of the file's text."""

    start: int
    tags_end: int
    moves_end: int
    result_end: int
    end: int  # where the next game starts
    variant: str  # by the rule of `game_variants`
    has_variant_tag: bool
    chess960: bool
    is_only_fen: bool
    plies: int
    result_marker: int
    skip_reason: int  # any fault that the scanner has found


def scan_games(text: bytes, expected: str = "chess") -> Iterator[GameOutline]:
    """Yield the outline of each game. `expected` is the variant that the user has chosen.

    That choice gives way if a game's moves are legal in chess but not in the chosen variant.
    """
    chunk = Chunk(text, at_end=False)
    scanned = ScannedChunk(chunk)
    variants = find_variants(scanned, expected)
    names = variants.names.astype(object)
    is_in_doubt = variants.is_assumed & (names != "chess") & (scanned.games["plies"] > 0)
    if is_in_doubt.any():
        names[is_in_doubt & legal_games(chunk, "chess") & ~legal_games(chunk, expected)] = "chess"

    fen_ids = scanned.column("FEN").value_ids
    boundaries = [*scanned.games["start"].tolist(), len(text)]
    for row, (start, end) in enumerate(itertools.pairwise(boundaries)):
        game = scanned.games[row]
        yield GameOutline(
            start=start,
            tags_end=int(game["tags_end"]),
            moves_end=int(game["moves_end"]),
            result_end=int(game["end"]),
            end=end,
            variant=names[row],
            has_variant_tag=bool(variants.is_tagged[row]),
            chess960=bool(variants.chess960[row]),
            is_only_fen=bool(fen_ids[row]) and not game["plies"],
            plies=int(game["plies"]),
            result_marker=int(game["result_marker"]),
            skip_reason=int(game["skip_reason"]),
        )
