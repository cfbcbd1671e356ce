"""The rules of the variants as kernels read them: one row each in a table, at the index `Position.variant`.

Kernels know the table by its address and not by its content, so one compiled kernel serves every variant, including
those that are defined later. A row is written once, before any position names it.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Protocol, cast

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype

from crazyengine.jit import compiled_as, constant, inline, macro
from crazyengine.jit.records import Flag, Int8, Int16, Ints, record_dtype
from crazyengine.rules.lichess import LICHESS_RULES
from crazyengine.rules.position import BLACK, KING, Position, pieces_of
from crazyengine.rules.record import ANY_LETTER, PIECE_LETTERS, Rules
from crazyengine.rules.traits import Traits

TABLE_ROWS = 32_767
LICHESS_ROWS = len(LICHESS_RULES)  # They come first, in the order of CrazyAra's variant planes.

ANY_PIECE = constant(6)  # In a set of piece types, this bit stands for all of a side's pieces together.

_ByColor = Annotated[Ints, np.int64, 2]
_SetByColor = Annotated[Ints, np.int8, 2]  # A bit for each piece type.


class RuleRow(Protocol):
    """Each field is that of `Traits` with the same name, or else that of `Rules`."""

    has_standard_rules: Flag
    has_true_kings: Flag
    has_horde: Flag
    true_kings: Int8
    piece_types: Int8
    kings_matter: Flag
    has_exchanges: Flag
    has_hidden_wins: Flag
    can_lose_by_own_move: Flag
    has_mirror_symmetry: Flag
    races_up: Flag
    as_on_lichess: Flag

    has_pockets: Flag
    recycles_pieces: Flag
    marks_promoted: Flag
    piece_drops: Flag
    captures_to_hand: Flag
    drop_checks: Flag

    checking: Flag
    checks_to_win: Int8
    must_capture: Flag
    blast_on_capture: Flag
    mandatory_pawn_promotion: Flag
    promotion_piece_types: _SetByColor

    stalemate_value: Int8
    stalemate_piece_count: Flag
    checkmate_value: Int8
    n_fold_value: Int8
    n_fold_value_absolute: Flag
    n_fold_rule: Int16
    n_move_rule: Int16

    has_extinction: Flag
    has_pseudo_royals: Flag
    counts_all_pieces: Flag
    extinction_value: Int8
    extinction_claim: Flag
    extinction_piece_types: Int8
    extinction_piece_count: Int16
    extinction_opponent_piece_count: Int16

    has_flags: Flag
    has_hill: Flag
    has_race: Flag
    flag_move: Flag
    flag_piece_safe: Flag
    flag_piece_blocked_win: Flag
    flag_piece: _SetByColor
    flag_piece_count: Int16

    promotion_region: _ByColor
    double_step_region: _ByColor
    en_passant_region: _ByColor
    drop_region: _ByColor
    pawn_drop_region: _ByColor
    flag_region: _ByColor
    castling_ranks: int
    king_homes: int


_ROW = record_dtype(RuleRow)
_ROW_TYPE = from_dtype(_ROW)
_ROW_BYTES = _ROW.itemsize
_TABLE = np.zeros(TABLE_ROWS, _ROW)
_SYMBOL = "crazyengine_rules"
binding.add_symbol(_SYMBOL, _TABLE.ctypes.data)


def _as_number(value: int | Iterable[str]) -> int:
    if isinstance(value, int):
        return constant(value)
    return sum(1 << piece for piece, letter in enumerate(PIECE_LETTERS + ANY_LETTER) if letter in value)


def enter_rules(code: int, rules: Rules, traits: Traits) -> None:
    values = vars(rules) | vars(traits)
    for name in _ROW.names or ():
        value = values[name]
        _TABLE[name][code] = [_as_number(half) for half in value] if isinstance(value, tuple) else _as_number(value)


for _code, _rules in enumerate(LICHESS_RULES.values()):
    enter_rules(_code, _rules, Traits(_rules))


def _address_of_row(typing_context: Any, code: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = builder.module.globals.get(_SYMBOL)
        if table is None:
            table = ir.GlobalVariable(builder.module, ir.ArrayType(ir.IntType(8), _ROW_BYTES * TABLE_ROWS), _SYMBOL)
            table.global_constant = True  # So the compiler knows that no store of a kernel changes a rule.
        offset = builder.mul(builder.sext(arguments[0], ir.IntType(64)), ir.IntType(64)(_ROW_BYTES))
        row = builder.gep(table, [ir.IntType(64)(0), offset], inbounds=True)
        return builder.bitcast(row, context.get_value_type(_ROW_TYPE))

    return _ROW_TYPE(code), generate


@compiled_as(_address_of_row)
def _row(code: int) -> RuleRow:
    return cast(RuleRow, _TABLE[code])


@macro
def rules_of(position: Position) -> RuleRow:
    return _row(position.variant)


@inline
def is_known_variant(position: Position) -> bool:
    return 0 <= position.variant < TABLE_ROWS and rules_of(position).piece_types != 0


@inline
def has_pockets(position: Position) -> bool:
    return rules_of(position).has_pockets


@inline
def has_standard_rules(position: Position) -> bool:
    """Whether pieces move and games are won as in chess, drops aside. Such variants take faster paths."""
    return rules_of(position).has_standard_rules


@inline
def can_lose_by_own_move(position: Position) -> bool:
    """Whether a side can be forced to make the move that loses the game."""
    return rules_of(position).can_lose_by_own_move


@inline
def has_true_king(position: Position, color: int) -> bool:
    """Whether a side has a king that can be checked, and never captured."""
    return rules_of(position).has_true_kings and pieces_of(position, color, KING) != 0


@inline
def has_king(position: Position, color: int) -> bool:
    """Whether a side has a single king on which the game turns. An atomic king is one, but not that of antichess."""
    kings = pieces_of(position, color, KING)
    return rules_of(position).kings_matter and kings != 0 and kings & (kings - 1) == 0


@inline
def is_flipped(position: Position) -> bool:
    """Whether planes and policy show the board upside down. They do so for Black, unless both sides race up."""
    return position.side == BLACK and not rules_of(position).races_up


@inline
def pieces_of_types(position: Position, color: int, types: int) -> int:
    """The pieces of a side whose types are in a set."""
    pieces = -(types >> ANY_PIECE)
    for piece in range(ANY_PIECE):
        pieces |= position.pieces[piece] & -(types >> piece & 1)
    return pieces & position.colors[color]
