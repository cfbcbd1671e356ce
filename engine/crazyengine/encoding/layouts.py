"""The input layouts. A layout's name is stored in datasets and models, so its planes never change."""

import dataclasses
from collections.abc import Sequence

from crazyengine.encoding import blocks as b
from crazyengine.encoding.blocks import Block
from crazyengine.encoding.layout import Layout
from crazyengine.encoding.xiangqi import XIANGQI_LAYOUT
from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.variants import ALL_VARIANTS, XIANGQI, covers

__all__ = ["LAYOUTS", "LAYOUT_FAMILIES", "Layout", "find_layout", "fitting_layouts"]

_PIECES, _REPEATED, _EN_PASSANT = Block(b.PIECES, 12), Block(b.REPEATED, 2), Block(b.EN_PASSANT)
_CASTLING, _CHESS960, _HISTORY = Block(b.CASTLING_SIDES, 4), Block(b.CHESS960), Block(b.LAST_MOVES, 16)
_TURN = Block(b.WHITE_TO_MOVE), Block(b.MOVE_NUMBER, divisor=500)
_PROMOTED, _CHECKS_GIVEN, _VARIANT = Block(b.PROMOTED, 2), Block(b.CHECKS_GIVEN, 4), Block(b.VARIANT, 8)

Blocks = tuple[Block, ...]


def _clock(divisor: int) -> Block:
    return Block(b.CLOCK, divisor=divisor)


def _with_pockets(pocket: int, clock: int, turn: Blocks = _TURN) -> Blocks:
    return _PIECES, _REPEATED, Block(b.POCKETS, 10, pocket), _PROMOTED, _EN_PASSANT, *turn, _CASTLING, _clock(clock)


def _material(kinds: int, *between: Block) -> Blocks:
    overview = Block(b.SIDES, 2), Block(b.CHEQUER), Block(b.MATERIAL_LEAD, kinds, 8), Block(b.OPPOSITE_BISHOPS)
    return *overview, Block(b.CHECKERS), *between, Block(b.MATERIAL, kinds, 8)


def _version_3(clock: int) -> Blocks:
    return _PIECES, _REPEATED, _EN_PASSANT, _CASTLING, _clock(clock), _HISTORY, _CHESS960, *_material(5)


def _lichess(turn: Blocks = _TURN) -> Blocks:
    return *_with_pockets(16, 50, turn), _CHECKS_GIVEN, _CHESS960, _VARIANT


_CHESS_V2 = (
    *(_PIECES, _EN_PASSANT, _CASTLING, Block(b.LAST_MOVES, 2), _CHESS960),
    *_material(5, Block(b.CHECKING_MOVES, 2), Block(b.MOBILITY, divisor=64)),
)
_ATTACKS = (
    _PIECES,
    _EN_PASSANT,
    Block(b.CASTLING_ROOKS),
    Block(b.WHITE_TO_MOVE),
    Block(b.MOVE_NUMBER, divisor=200),
    _clock(100),
    Block(b.REPEATED),
    _CHESS960,
    Block(b.LAST_MOVES, 4),
    Block(b.OUR_HALF),
    Block(b.ATTACKS, 17),
    Block(b.CHECKERS),
    Block(b.KING_SHIELDS, 2),
)
_CHESS_ATTACKS = (*_ATTACKS, Block(b.CHECK_SQUARES, 4))
_DROP_ATTACKS = (*_ATTACKS, Block(b.CHECK_SQUARES, 8), Block(b.POCKETS, 10, 4, root=True), _PROMOTED)
_TACTICS = Block(b.EXCHANGES, 7), Block(b.THREATS, 6), Block(b.PAWN_STRUCTURE, 3)
_OVERVIEW = Block(b.SIDES, 2), Block(b.CHEQUER), Block(b.MOBILITY, divisor=64)
_LICHESS_ATTACKS = (*_DROP_ATTACKS, _CHECKS_GIVEN, _VARIANT, *_OVERVIEW)

# The defaults come first. Their planes are a multiple of 16, because convolutions work on so many at a time.
LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("crazyhouse-tactics", "crazyhouse", (*_DROP_ATTACKS, *_TACTICS)),
        Layout("chess-tactics", "chess", (*_CHESS_ATTACKS, *_TACTICS)),
        Layout("lichess-tactics", ALL_VARIANTS, (*_LICHESS_ATTACKS, *_TACTICS)),
        Layout("crazyhouse-attacks", "crazyhouse", _DROP_ATTACKS),
        Layout("chess-attacks", "chess", _CHESS_ATTACKS),
        Layout("lichess-attacks", ALL_VARIANTS, _LICHESS_ATTACKS),
        Layout("crazyhouse-v1", "crazyhouse", _with_pockets(32, 40), "1.0"),
        Layout("crazyhouse-v2", "crazyhouse", (*_with_pockets(32, 40), _CHESS960, _HISTORY), "2.0"),
        Layout("crazyhouse-v3", "crazyhouse", (*_version_3(40), Block(b.POCKETS, 10, 32), _PROMOTED), "3.0"),
        Layout(
            "chess-v1",
            "chess",
            (_PIECES, _REPEATED, _EN_PASSANT, *_TURN, _CASTLING, _clock(50), _CHESS960, _HISTORY),
            "1.0",
        ),
        Layout("chess-v2", "chess", _CHESS_V2, "2.8"),
        Layout("chess-v2.7", "chess", _CHESS_V2[:-1], "2.7"),
        Layout("chess-v3", "chess", _version_3(50), "3.0"),
        Layout("lichess-v1", ALL_VARIANTS, _lichess(), "1.0"),
        Layout("lichess-v2", ALL_VARIANTS, (*_lichess(), _HISTORY), "2.0"),
        Layout("lichess-v3", ALL_VARIANTS, (*_lichess((Block(b.EMPTY, 2),)), _HISTORY, *_material(6)), "3.0"),
        XIANGQI_LAYOUT,
    )
}

# By variant. Those that are left out take the layout for ALL_VARIANTS.
LAYOUT_FAMILIES = {
    "tactics": {"crazyhouse": "crazyhouse-tactics", "chess": "chess-tactics", ALL_VARIANTS: "lichess-tactics"},
    "attacks": {"crazyhouse": "crazyhouse-attacks", "chess": "chess-attacks", ALL_VARIANTS: "lichess-attacks"},
    "crazyara": {"crazyhouse": "crazyhouse-v1", "chess": "chess-v3", ALL_VARIANTS: "lichess-v3"},
}


def find_layout(name: str | None, variant: str | None = None) -> Layout:
    """A layout by name, narrowed to `variant`. A family name, or None for the default, needs the variant."""
    name = name or "tactics"
    if name in LAYOUT_FAMILIES and variant:
        name = (
            XIANGQI_LAYOUT.name
            if variant == XIANGQI
            else LAYOUT_FAMILIES[name].get(variant, LAYOUT_FAMILIES[name][ALL_VARIANTS])
        )
    if name not in LAYOUTS:
        raise unknown_name("layout", name, [*LAYOUTS, *(LAYOUT_FAMILIES if variant else [])])
    layout = LAYOUTS[name]
    if variant and not covers(layout.variant, variant):
        raise InputError(f"The layout {name} is for {layout.variant}, but the positions are {variant}.")
    return layout if variant in (None, layout.variant) else dataclasses.replace(layout, variant=str(variant))


def fitting_layouts(shape: Sequence[int | str], policy_size: int | str | None = None) -> list[Layout]:
    """Those with planes of a shape, and a map or flat policy of a size."""
    return [
        layout
        for layout in LAYOUTS.values()
        if layout.shape == tuple(shape) and policy_size in (None, layout.policy().size, layout.policy(flat=True).size)
    ]
