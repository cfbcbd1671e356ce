"""The layouts of planes, by name. Datasets and models store a layout's name, so its planes must never change."""

from collections.abc import Sequence

from crazyengine.convolutional import blocks
from crazyengine.convolutional.blocks import Block
from crazyengine.convolutional.kind import CONVOLUTIONAL
from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.convolutional.xiangqi import XIANGQI_LAYOUT
from crazyengine.rules.variants import ALL_VARIANTS, XIANGQI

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


def _layout(name: str, variant: str, planes: tuple[Block, ...], version: str | None = None) -> PlaneLayout:
    return PlaneLayout(name, variant, CONVOLUTIONAL, planes, version)


# The defaults come first.
PLANE_LAYOUTS = {
    layout.name: layout
    for layout in (
        _layout("crazyhouse-tactics", "crazyhouse", _CRAZYHOUSE_ATTACKS + _TACTICS),
        _layout("chess-tactics", "chess", _CHESS_ATTACKS + _TACTICS),
        _layout("lichess-tactics", ALL_VARIANTS, _LICHESS_ATTACKS + _TACTICS),
        _layout("crazyhouse-attacks", "crazyhouse", _CRAZYHOUSE_ATTACKS),
        _layout("chess-attacks", "chess", _CHESS_ATTACKS),
        _layout("lichess-attacks", ALL_VARIANTS, _LICHESS_ATTACKS),
        _layout("crazyhouse-v1", "crazyhouse", _CRAZYHOUSE_V1, version="1.0"),
        _layout("crazyhouse-v2", "crazyhouse", _CRAZYHOUSE_V2, version="2.0"),
        _layout("crazyhouse-v3", "crazyhouse", _CRAZYHOUSE_V3, version="3.0"),
        _layout("chess-v1", "chess", _CHESS_V1, version="1.0"),
        _layout("chess-v2", "chess", _CHESS_V2_8, version="2.8"),
        _layout("chess-v2.7", "chess", _CHESS_V2_7, version="2.7"),
        _layout("chess-v3", "chess", _CHESS_V3, version="3.0"),
        _layout("lichess-v1", ALL_VARIANTS, _LICHESS_V1, version="1.0"),
        _layout("lichess-v2", ALL_VARIANTS, _LICHESS_V2, version="2.0"),
        _layout("lichess-v3", ALL_VARIANTS, _LICHESS_V3, version="3.0"),
        XIANGQI_LAYOUT,
    )
}

PLANE_FAMILIES = {
    family: {"crazyhouse": crazyhouse, "chess": chess, ALL_VARIANTS: others, XIANGQI: XIANGQI_LAYOUT.name}
    for family, crazyhouse, chess, others in (
        ("tactics", "crazyhouse-tactics", "chess-tactics", "lichess-tactics"),
        ("attacks", "crazyhouse-attacks", "chess-attacks", "lichess-attacks"),
        ("crazyara", "crazyhouse-v1", "chess-v3", "lichess-v3"),
    )
}


def fitting_layouts(shape: Sequence[int | str], policy_size: int | str | None = None) -> list[PlaneLayout]:
    """The layouts whose planes have the given shape, and whose map or flat policy has the given size, if any."""
    return [
        layout
        for layout in PLANE_LAYOUTS.values()
        if layout.shape == tuple(shape) and policy_size in (None, layout.policy().size, layout.policy(flat=True).size)
    ]
