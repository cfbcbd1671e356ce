"""The reasons for skipping a game. Users see a reason's name, and arrays hold its code."""

from crazyengine.jit import constant

FAULTS = {
    "illegal_move": "a move is illegal, ambiguous or unreadable",
    "null_move": "a player passes",
    "truncated": "the input ends in the middle of the game",
    "bad_fen": "the FEN is malformed or impossible",
    "unclosed": "a comment or variation is never closed",
    "too_large": "the game is over the size limit",
    "line_too_long": "a tag line is over the size limit",
    "too_deep": "variations are nested over the limit",
    "no_moves": "the game has no moves",
    "unknown_variant": "the Variant tag is not understood",
    "other_language": "the piece letters seem to be another language's; name them, as in --piece-letters KDTLS",
    "result_conflict": "the Result tag and the result after the moves differ",
    "impossible_position": "no game can reach the position",
    "unreadable": "the position, its score or its result is malformed",
}
"""The reasons that make a game bad. Each bad game is listed with its file and line."""

FILTERS = {
    "unfinished": "no result; --keep-unfinished keeps such games",
    "other_variant": "not the dataset's variant; see --variant",
    "elo": "a rating is unknown or out of range",
    "termination": "the Termination tag does not match",
    "length": "too few or too many moves",
    "time_control": "the TimeControl tag does not match",
    "date": "the date is unknown or out of range",
    "player": "neither player is among the names",
    "duplicate": "an earlier game has the same moves, players and date, or with --unique the same moves",
    "leak": "a game with the same moves is in another split",
    "unscored": "the position has the score 32002, which says not to learn it, or has nothing to learn",
    "game_over": "the position has no legal move",
}
"""The reasons for skipping a sound game, which is one that is not bad. Such games are only counted."""

EXPLANATIONS = FAULTS | FILTERS
NAMES = ["kept", *EXPLANATIONS]
CODES = {name: constant(code) for code, name in enumerate(NAMES)}

KEPT = CODES["kept"]
ILLEGAL_MOVE = CODES["illegal_move"]
NULL_MOVE = CODES["null_move"]
TRUNCATED = CODES["truncated"]
UNCLOSED = CODES["unclosed"]
TOO_LARGE = CODES["too_large"]
LINE_TOO_LONG = CODES["line_too_long"]
TOO_DEEP = CODES["too_deep"]
OTHER_LANGUAGE = CODES["other_language"]
BAD_FEN = CODES["bad_fen"]
IMPOSSIBLE_POSITION = CODES["impossible_position"]
UNREADABLE = CODES["unreadable"]
OTHER_VARIANT = CODES["other_variant"]
UNSCORED = CODES["unscored"]
GAME_OVER = CODES["game_over"]

FAULT_CODES = [CODES[name] for name in FAULTS]


def describe(skipped: dict[str, int]) -> str:
    """Return a line for each reason with its number of games, the commonest first."""
    counts = sorted(skipped.items(), key=lambda item: -item[1])
    return "\n".join(f"{count:>9,} {name} ({EXPLANATIONS[name]})" for name, count in counts)
