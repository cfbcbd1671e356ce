"""All input layouts, by name. Datasets and models store a layout's name, so its planes must never change."""

import dataclasses
from collections.abc import Sequence

from crazyengine.encoding import blocks
from crazyengine.encoding.blocks import Block
from crazyengine.encoding.layout import Layout
from crazyengine.encoding.sparse.layout import SPARSE_FAMILY, SPARSE_LAYOUTS
from crazyengine.encoding.xiangqi import XIANGQI_LAYOUT
from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.variants import ALL_VARIANTS, XIANGQI, covers

__all__ = ["LAYOUTS", "LAYOUT_FAMILIES", "Layout", "find_layout", "fitting_layouts"]

# The blocks that are alike in several layouts.
_PIECES = Block(blocks.PIECES, planes=12)
_REPEATED = Block(blocks.REPEATED, planes=2)
_PROMOTED = Block(blocks.PROMOTED, planes=2)
_EN_PASSANT = Block(blocks.EN_PASSANT)
_WHITE_TO_MOVE = Block(blocks.WHITE_TO_MOVE)
_CASTLING_SIDES = Block(blocks.CASTLING_SIDES, planes=4)
_CHESS960 = Block(blocks.CHESS960)
_LAST_EIGHT_MOVES = Block(blocks.LAST_MOVES, planes=16)
_SIDES = Block(blocks.SIDES, planes=2)
_CHECKERBOARD = Block(blocks.CHECKERBOARD)
_CHECKERS = Block(blocks.CHECKERS)
_MOBILITY = Block(blocks.MOBILITY, divisor=64)
_CHECKS_GIVEN = Block(blocks.CHECKS_GIVEN, planes=4)
_VARIANT = Block(blocks.VARIANT, planes=8)

# This project's own layouts. Each has a multiple of 16 planes, because convolutions work on that many at a time.
_COMMON_ATTACKS = (
    _PIECES,
    _EN_PASSANT,
    Block(blocks.CASTLING_ROOKS),
    _WHITE_TO_MOVE,
    Block(blocks.MOVE_NUMBER, divisor=200),
    Block(blocks.HALFMOVE_CLOCK, divisor=100),
    Block(blocks.REPEATED),
    _CHESS960,
    Block(blocks.LAST_MOVES, planes=4),
    Block(blocks.OUR_HALF),
    Block(blocks.ATTACKS, planes=17),
    _CHECKERS,
    Block(blocks.KING_BLOCKERS, planes=2),
)
_CHESS_ATTACKS = (*_COMMON_ATTACKS, Block(blocks.CHECK_SQUARES, planes=4))
_CRAZYHOUSE_ATTACKS = (
    *_COMMON_ATTACKS,
    Block(blocks.CHECK_SQUARES, planes=8),
    Block(blocks.POCKETS, planes=10, divisor=4, square_root=True),
    _PROMOTED,
)
_LICHESS_ATTACKS = (*_CRAZYHOUSE_ATTACKS, _CHECKS_GIVEN, _VARIANT, _SIDES, _CHECKERBOARD, _MOBILITY)
_TACTICS = (
    Block(blocks.EXCHANGES, planes=7),
    Block(blocks.THREATS, planes=6),
    Block(blocks.PAWN_STRUCTURE, planes=3),
)

# CrazyAra's layouts.
_SIDE_AND_MOVE_NUMBER = (_WHITE_TO_MOVE, Block(blocks.MOVE_NUMBER, divisor=500))


def _crazyara_with_pockets(
    *, pocket_divisor: int, clock_divisor: int, side_and_move_number: tuple[Block, ...] = _SIDE_AND_MOVE_NUMBER
) -> tuple[Block, ...]:
    return (
        _PIECES,
        _REPEATED,
        Block(blocks.POCKETS, planes=10, divisor=pocket_divisor),
        _PROMOTED,
        _EN_PASSANT,
        *side_and_move_number,
        _CASTLING_SIDES,
        Block(blocks.HALFMOVE_CLOCK, divisor=clock_divisor),
    )


def _crazyara_lichess(side_and_move_number: tuple[Block, ...]) -> tuple[Block, ...]:
    basics = _crazyara_with_pockets(pocket_divisor=16, clock_divisor=50, side_and_move_number=side_and_move_number)
    return (*basics, _CHECKS_GIVEN, _CHESS960, _VARIANT)


def _crazyara_features(*, piece_types: int, after_checkers: tuple[Block, ...] = ()) -> tuple[Block, ...]:
    """The hand-made features of CrazyAra's later versions."""
    return (
        _SIDES,
        _CHECKERBOARD,
        Block(blocks.MATERIAL_LEAD, planes=piece_types, divisor=8),
        Block(blocks.OPPOSITE_BISHOPS),
        _CHECKERS,
        *after_checkers,
        Block(blocks.MATERIAL, planes=piece_types, divisor=8),
    )


def _crazyara_version_3(*, clock_divisor: int) -> tuple[Block, ...]:
    return (
        _PIECES,
        _REPEATED,
        _EN_PASSANT,
        _CASTLING_SIDES,
        Block(blocks.HALFMOVE_CLOCK, divisor=clock_divisor),
        _LAST_EIGHT_MOVES,
        _CHESS960,
        *_crazyara_features(piece_types=5),
    )


_CRAZYHOUSE_V1 = _crazyara_with_pockets(pocket_divisor=32, clock_divisor=40)
_CRAZYHOUSE_V2 = (*_CRAZYHOUSE_V1, _CHESS960, _LAST_EIGHT_MOVES)
_CRAZYHOUSE_V3 = (*_crazyara_version_3(clock_divisor=40), Block(blocks.POCKETS, planes=10, divisor=32), _PROMOTED)
_CHESS_V1 = (
    _PIECES,
    _REPEATED,
    _EN_PASSANT,
    *_SIDE_AND_MOVE_NUMBER,
    _CASTLING_SIDES,
    Block(blocks.HALFMOVE_CLOCK, divisor=50),
    _CHESS960,
    _LAST_EIGHT_MOVES,
)
_CHESS_V2_8 = (
    _PIECES,
    _EN_PASSANT,
    _CASTLING_SIDES,
    Block(blocks.LAST_MOVES, planes=2),
    _CHESS960,
    *_crazyara_features(piece_types=5, after_checkers=(Block(blocks.CHECKING_MOVES, planes=2), _MOBILITY)),
)
_CHESS_V2_7 = tuple(block for block in _CHESS_V2_8 if block.kind != blocks.MATERIAL)
_CHESS_V3 = _crazyara_version_3(clock_divisor=50)
_LICHESS_V1 = _crazyara_lichess(_SIDE_AND_MOVE_NUMBER)
_LICHESS_V2 = (*_LICHESS_V1, _LAST_EIGHT_MOVES)
_LICHESS_V3 = (
    *_crazyara_lichess(side_and_move_number=(Block(blocks.EMPTY, planes=2),)),
    _LAST_EIGHT_MOVES,
    *_crazyara_features(piece_types=6),
)

# These are the layouts of planes. The defaults come first.
LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("crazyhouse-tactics", "crazyhouse", _CRAZYHOUSE_ATTACKS + _TACTICS),
        Layout("chess-tactics", "chess", _CHESS_ATTACKS + _TACTICS),
        Layout("lichess-tactics", ALL_VARIANTS, _LICHESS_ATTACKS + _TACTICS),
        Layout("crazyhouse-attacks", "crazyhouse", _CRAZYHOUSE_ATTACKS),
        Layout("chess-attacks", "chess", _CHESS_ATTACKS),
        Layout("lichess-attacks", ALL_VARIANTS, _LICHESS_ATTACKS),
        Layout("crazyhouse-v1", "crazyhouse", _CRAZYHOUSE_V1, version="1.0"),
        Layout("crazyhouse-v2", "crazyhouse", _CRAZYHOUSE_V2, version="2.0"),
        Layout("crazyhouse-v3", "crazyhouse", _CRAZYHOUSE_V3, version="3.0"),
        Layout("chess-v1", "chess", _CHESS_V1, version="1.0"),
        Layout("chess-v2", "chess", _CHESS_V2_8, version="2.8"),
        Layout("chess-v2.7", "chess", _CHESS_V2_7, version="2.7"),
        Layout("chess-v3", "chess", _CHESS_V3, version="3.0"),
        Layout("lichess-v1", ALL_VARIANTS, _LICHESS_V1, version="1.0"),
        Layout("lichess-v2", ALL_VARIANTS, _LICHESS_V2, version="2.0"),
        Layout("lichess-v3", ALL_VARIANTS, _LICHESS_V3, version="3.0"),
        XIANGQI_LAYOUT,
    )
}

# A family has a layout for each variant. A variant that is not listed takes the layout for ALL_VARIANTS.
LAYOUT_FAMILIES = {
    "tactics": {"crazyhouse": "crazyhouse-tactics", "chess": "chess-tactics", ALL_VARIANTS: "lichess-tactics"},
    "attacks": {"crazyhouse": "crazyhouse-attacks", "chess": "chess-attacks", ALL_VARIANTS: "lichess-attacks"},
    "crazyara": {"crazyhouse": "crazyhouse-v1", "chess": "chess-v3", ALL_VARIANTS: "lichess-v3"},
    SPARSE_FAMILY: {layout.variant: name for name, layout in SPARSE_LAYOUTS.items()},
}
_DEFAULT_FAMILY = "tactics"


def _layout_name_in_family(family: str, variant: str) -> str:
    if variant == XIANGQI:
        if family == SPARSE_FAMILY:
            raise InputError("There is no sparse network for xiangqi, since its features need a board of 8x8.")
        return XIANGQI_LAYOUT.name
    names = LAYOUT_FAMILIES[family]
    return names.get(variant, names[ALL_VARIANTS])


def find_layout(name: str | None, variant: str | None = None) -> Layout:
    """Find a layout by its name. If a variant is given, the result has that variant, even where it serves for all.

    With a variant, `name` may also be a family, or None for the default family.
    Raises InputError for an unknown name, or for a layout that does not serve the variant.
    """
    name = name or _DEFAULT_FAMILY
    if variant and name in LAYOUT_FAMILIES:
        name = _layout_name_in_family(name, variant)
    layouts = LAYOUTS | SPARSE_LAYOUTS
    if name not in layouts:
        known = [*layouts, *LAYOUT_FAMILIES] if variant else list(layouts)
        raise unknown_name("layout", name, known)
    layout = layouts[name]
    if variant and not covers(layout.variant, variant):
        raise InputError(f"The layout {name} is for {layout.variant}, but the positions are {variant}.")
    if variant is None or variant == layout.variant:
        return layout
    return dataclasses.replace(layout, variant=variant)


def fitting_layouts(shape: Sequence[int | str], policy_size: int | str | None = None) -> list[Layout]:
    """The layouts whose planes have the given shape, and whose map or flat policy has the given size, if any."""
    return [
        layout
        for layout in LAYOUTS.values()
        if layout.shape == tuple(shape) and policy_size in (None, layout.policy().size, layout.policy(flat=True).size)
    ]
