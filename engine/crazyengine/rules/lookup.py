"""Finding a variant by what users and files call it.

That is a built-in name, FILE:NAME, or the full name of a variant from a file: `NAME (KEY = VALUE; ...)`.
"""

import copyreg
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import chess.variant

from crazyengine.errors import InputError, unknown_name
from crazyengine.model_paths import without_alias
from crazyengine.rules.ini.keys import keys_of, with_keys
from crazyengine.rules.ini.sections import (
    NAME,
    Section,
    built_in_names,
    built_in_sections,
    read_sections,
    rules_of_section,
)
from crazyengine.rules.record import Rules
from crazyengine.rules.traits import Traits
from crazyengine.rules.validation import position_fault
from crazyengine.rules.variant_board import VariantBoard, board_class_for
from crazyengine.rules.variants import ALL_VARIANTS, NOT_PLAYED, VARIANTS, XIANGQI, Variant, enter_variant

_FILES: dict[str, Path] = {}  # By the full names of their variants.
_FULL_NAME = re.compile(rf"({NAME}) \((.*)\)")
_NAMES_OF_PYTHON_CHESS = {
    alias.lower(): without_alias(str(board_class.uci_variant))
    for board_class in chess.variant.VARIANTS
    for alias in board_class.aliases
    if "960" not in alias
}


def find_variant(name: str) -> Variant:
    """Return the variant of a built-in name, or of FILE:NAME. Raises InputError if there is none."""
    names_file = ":" in name or name.lower().endswith(".ini")
    return _in_file(name) if names_file else stored_variant(name)


def stored_variant(name: str) -> Variant:
    """Like `find_variant`, but no file is read, since the name may come from anywhere."""
    if full_name := _FULL_NAME.fullmatch(name):
        return _announced(_with_full_name(full_name[1], full_name[2]))
    if known := known_variant(name):
        return known
    if "960" in name:
        raise InputError("Chess960 is a property of a game, not a variant: use 'chess'.")
    if name.lower() == XIANGQI:
        raise InputError(NOT_PLAYED)
    error = unknown_name("variant", name, [*built_in_names(), ALL_VARIANTS, XIANGQI])
    raise InputError(f"{error} Name one of your own as FILE:NAME.")


def known_variant(name: str) -> Variant | None:
    """Return the variant of a built-in name, or of a short one that this process has met. No file is read."""
    if built_in := _built_in(name):
        return _announced(built_in)
    boards = [board for board in chess.variant.VARIANTS if issubclass(board, VariantBoard)]
    return next((board.variant for board in boards if board.aliases[0].lower() == name.lower()), None)


def file_of(variant: Variant) -> Path | None:
    """Return the file from which this process has read a variant, if it has."""
    return _FILES.get(variant.name)


def variant_name(name: str) -> str:
    """Return the name under which a variant is stored, or ALL_VARIANTS or XIANGQI. Raises InputError."""
    return name.lower() if name.lower() in (ALL_VARIANTS, XIANGQI) else find_variant(name).name


def playable_variants(name: str) -> list[Variant]:
    """Return the variants that a name stands for. Raises InputError for xiangqi."""
    return list(VARIANTS.values()) if name.lower() == ALL_VARIANTS else [find_variant(name)]


def variant_of_section(name: str, sections: Mapping[str, Section]) -> Variant:
    """Return the variant that one of a file's sections defines. Raises InputError if it is out of scope."""
    try:
        if _built_in(name) or name.lower() in (ALL_VARIANTS, XIANGQI):
            raise InputError("a built-in variant has that name")
        keys = keys_of(rules_of_section(name, sections))
        return _announced(_with_full_name(name, "; ".join(f"{key} = {value}" for key, value in keys.items())))
    except InputError as fault:
        raise InputError(f"Cannot use the variant {name}: {fault}.") from None


def _built_in(name: str) -> Variant | None:
    canonical = _NAMES_OF_PYTHON_CHESS.get(name.lower(), without_alias(name))
    if canonical in VARIANTS:
        return VARIANTS[canonical]
    return _with_built_in_name(canonical) if canonical in built_in_sections() else None


@functools.cache
def _with_built_in_name(name: str) -> Variant:
    return _defined(name, name, rules_of_section(name, built_in_sections()))


@functools.cache
def _with_full_name(name: str, written_keys: str) -> Variant:
    pairs = (pair.partition(" = ") for pair in written_keys.split("; ") if pair)
    return _defined(f"{name} ({written_keys})", name, with_keys(Rules(), {key: value for key, _, value in pairs}))


def _defined(full_name: str, name: str, rules: Rules) -> Variant:
    traits = Traits(rules)
    board_class = board_class_for(name, rules, traits)
    board_class.variant = enter_variant(full_name, board_class, rules, traits)
    copyreg.pickle(board_class, _pickled_board)
    start = board_class()
    if fault := position_fault(start):
        raise InputError(f"in its startFen, {fault}")
    board_class.starting_fen = start.fen()  # python-chess compares FENs as text.
    return board_class.variant


def _announced(variant: Variant) -> Variant:
    """Let python-chess find the board by its name, as it must to read PGN. The last variant of a name prevails."""
    known = chess.variant.VARIANTS
    if variant.name not in VARIANTS and known[0] is not variant.board_class:
        known[:] = dict.fromkeys([variant.board_class, *known])
    return variant


def _in_file(written: str) -> Variant:
    file, _, name = (written, "", "") if written.lower().endswith(".ini") else written.rpartition(":")
    sections = read_sections(Path(file).expanduser())
    if not name and len(sections) > 1:
        raise InputError(f"{file} defines several variants. Name one, as in {file}:{next(iter(sections))}.")
    name = name or next(iter(sections))
    if name not in sections:
        if built_in := _built_in(name):
            return _announced(built_in)
        raise unknown_name(f"variant in {file}", name, list(sections))
    variant = variant_of_section(name, sections)
    _FILES[variant.name] = Path(file).expanduser().resolve()
    if variant.board_class().is_game_over():
        raise InputError(f"Cannot use the variant {name}: its game is over in the start position.")
    if not variant.traits.can_be_won:
        raise InputError(
            f"Cannot use the variant {name}: its games cannot end with a winner. "
            "Give it a king that can be mated, or a goal such as extinctionValue or flagRegion."
        )
    return variant


def _empty_board(variant: Variant) -> chess.Board:
    return variant.board_class(None)


def _pickled_board(board: VariantBoard) -> Any:
    return _empty_board, (board.variant,), vars(board)


# Another process makes its own class of board, and its own row in the table of rules.
copyreg.pickle(Variant, lambda variant: (find_variant, (variant.name,)))
