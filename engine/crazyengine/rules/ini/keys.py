"""Applying a section's keys to its parent's rules, and finding the keys that describe given rules."""

import dataclasses
import difflib
import typing
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from crazyengine.errors import InputError
from crazyengine.rules.ini.values import NOTATIONS, Notation
from crazyengine.rules.record import ANY_LETTER, NO_LETTER, GameValue, Rules

_PIECE_KEYS = {"pawn": "p", "knight": "n", "bishop": "b", "rook": "r", "queen": "q", "king": "k", "commoner": "k"}
_FIELDS_WITHOUT_KEY = ("pieces", "commoner", "as_on_lichess")
_KEYS_FOR_BOTH_COLORS = ("castlingKingPiece", "enPassantRegion", "flagPiece", "flagRegion", "promotionPieceTypes")

# These concern a GUI's display, or Fairy-Stockfish's own evaluation.
_KEYS_WITHOUT_RULES = ("variantTemplate", "pieceToCharTable", "pocketSize", "pieceValueMg", "pieceValueEg")
_KEYS_OF_THE_BOARD = {"maxRank": ("8",), "maxFile": ("8", "h")}
_OLDER_SPELLINGS = {
    "whiteFlag": "flagRegionWhite",
    "blackFlag": "flagRegionBlack",
    "whiteDropRegion": "dropRegionWhite",
    "blackDropRegion": "dropRegionBlack",
}


class _Key(NamedTuple):
    field: str
    notation: Notation
    color: int | None  # The place in the field's pair, if it is one.

    def value_in(self, rules: Rules) -> Any:
        value = getattr(rules, self.field)
        return value if self.color is None else value[self.color]

    def set_in(self, rules: Rules, value: Any) -> Rules:
        if self.color is not None:
            pair = list(getattr(rules, self.field))
            pair[self.color] = value
            value = tuple(pair)
        return dataclasses.replace(rules, **{self.field: value})


def _keys_of_fields() -> Iterator[tuple[str, _Key]]:
    for field, kind in typing.get_type_hints(Rules).items():
        first_word, *other_words = field.split("_")
        name = first_word + "".join(word.title() for word in other_words)
        if typing.get_origin(kind) is tuple:
            notation = NOTATIONS[typing.get_args(kind)[0]]
            yield f"{name}White", _Key(field, notation, 0)
            yield f"{name}Black", _Key(field, notation, 1)
        elif field not in _FIELDS_WITHOUT_KEY:
            yield name, _Key(field, NOTATIONS[kind], None)


_KEYS = dict(_keys_of_fields())
_KNOWN_KEYS = {*_KEYS, *_PIECE_KEYS, *_KEYS_FOR_BOTH_COLORS, *_KEYS_WITHOUT_RULES, *_KEYS_OF_THE_BOARD}


def with_keys(parent: Rules, written: Mapping[str, str]) -> Rules:
    """Return the rules of a section. Raises InputError for a key or a value that is out of scope."""
    keys = _in_current_spelling(written)
    _check_scope(keys)
    rules = _with_pieces(parent, keys)
    for name, key in _KEYS.items():
        written_name = name if name in keys else name.removesuffix("White").removesuffix("Black")
        if written_name in keys:
            rules = key.set_in(rules, _read(key.notation, written_name, keys[written_name]))
    has_other_king = rules.commoner != parent.commoner
    if has_other_king and "k" in parent.extinction_piece_types and "extinctionPieceTypes" not in keys:
        raise InputError("it changes the kind of king, so it must give extinctionPieceTypes anew")
    _check_combination(rules)
    return rules


def keys_of(rules: Rules) -> dict[str, str]:
    """Return the keys that make these rules of a section whose parent is chess."""
    keys = {name: "-" for name, letter in _PIECE_KEYS.items() if letter not in rules.pieces and name != "commoner"}
    if rules.commoner:
        keys |= {"king": "-", "commoner": "k"}
    inherited = _with_pieces(Rules(), keys)
    for name, key in _KEYS.items():
        if key.value_in(rules) != key.value_in(inherited):
            keys[name] = key.notation.write(key.value_in(rules))
    return keys


def _in_current_spelling(written: Mapping[str, str]) -> dict[str, str]:
    keys = {new: written[old] for old, new in _OLDER_SPELLINGS.items() if old in written}
    if "promotionRank" in written:
        first = written["promotionRank"]
        if first not in list("12345678"):
            raise InputError(f"promotionRank must be a rank from 1 to 8, not {first!r}")
        keys["promotionRegionWhite"] = " ".join(f"*{rank}" for rank in range(int(first), 9))
        keys["promotionRegionBlack"] = " ".join(f"*{9 - rank}" for rank in range(int(first), 9))
    return keys | {name: text for name, text in written.items() if name not in (*_OLDER_SPELLINGS, "promotionRank")}


def _check_scope(keys: Mapping[str, str]) -> None:
    faults = [
        f"{name} = {keys[name]} is not supported, since the board must be 8x8"
        for name, allowed in _KEYS_OF_THE_BOARD.items()
        if name in keys and keys[name] not in allowed
    ]
    for name in keys:
        if name not in _KNOWN_KEYS:
            nearest = difflib.get_close_matches(name, _KNOWN_KEYS, n=1, cutoff=0.85)
            faults.append(f"the key {name} is not supported" + "".join(f" (but {known} is)" for known in nearest))
    if faults:
        raise InputError("; ".join(faults))


def _read(notation: Notation, name: str, text: str) -> Any:
    try:
        return notation.read(text)
    except ValueError as expected:
        raise InputError(f"{name} must be {expected}, not {text!r}") from None


def _with_pieces(rules: Rules, keys: Mapping[str, str]) -> Rules:
    """Add and remove pieces. To Fairy-Stockfish a commoner is another piece than the king whose letter it takes."""
    if keys.get("king") == keys.get("commoner") == "k":
        raise InputError("king and commoner are both k, but only one of them is supported at a time")
    for name, letter in _PIECE_KEYS.items():
        if name not in keys:
            continue
        if keys[name].lower() not in (letter, "-"):
            raise InputError(f"{name} = {keys[name]} is not supported: {name} must be {letter}, or - for none")
        is_commoner = name == "commoner"
        is_other_king = letter == "k" and is_commoner != rules.commoner
        if keys[name] != "-":
            rules = _without_piece(rules, letter) if is_other_king else rules
            commoner = is_commoner if letter == "k" else rules.commoner
            rules = dataclasses.replace(rules, pieces=rules.pieces | {letter}, commoner=commoner)
        elif not is_other_king:
            rules = _without_piece(rules, letter)
    return rules


def _without_piece(rules: Rules, letter: str) -> Rules:
    for key in _KEYS.values():
        if key.field == "promotion_piece_types":
            rules = key.set_in(rules, key.value_in(rules) - {letter})
        elif key.field in ("castling_king_piece", "flag_piece") and key.value_in(rules) == letter:
            rules = key.set_in(rules, NO_LETTER)
    return dataclasses.replace(rules, pieces=rules.pieces - {letter}, commoner=rules.commoner and letter != "k")


def _check_combination(rules: Rules) -> None:
    for name in ("stalemateValue", "checkmateValue", "nFoldValue"):
        if _KEYS[name].value_in(rules) == GameValue.NONE:
            raise InputError(f"{name} must be win, loss or draw, not 'none'")
    if not set(rules.castling_king_piece) <= {"k", NO_LETTER}:
        raise InputError("castlingKingPiece is supported only for the king, k")
    promotions = frozenset().union(*rules.promotion_piece_types)
    if not promotions <= rules.pieces - set("p" if rules.commoner else "pk"):
        raise InputError("promotionPieceTypes may have the variant's pieces from knight to queen, and a commoner")
    if not {*rules.flag_piece, *rules.extinction_piece_types} <= {*rules.pieces, ANY_LETTER, NO_LETTER}:
        raise InputError("flagPiece or extinctionPieceTypes names a piece that the variant does not have")
    if rules.blast_on_capture and "k" in rules.pieces and not rules.commoner:
        raise InputError("blastOnCapture needs a king that can be captured: inherit from atomic or nocheckatomic")
