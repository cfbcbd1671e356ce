"""The layouts of sparse networks, by name. Models store a layout's name, so its features must never change."""

from crazyengine.rules.variants import ALL_VARIANTS, playable_variants
from crazyengine.sparse import groups
from crazyengine.sparse.kind import SPARSE
from crazyengine.sparse.layout import FeatureLayout

SPARSE_FAMILY = "sparse"

_BOARD = (groups.PIECES, groups.STATE, groups.THREATS, groups.MOBILITY)
_MATERIAL = (groups.MATERIAL, groups.PASSED_PAWNS)
_KINGS = (groups.NEAR_KING, groups.KING_RING, groups.KING_SAFETY, groups.CASTLING, groups.CHECKS, groups.BLOCKERS)
_CHESS = (*_BOARD, *_MATERIAL, *_KINGS)
_POSITION_GROUPS = {
    "chess": _CHESS,
    "crazyhouse": (*_BOARD, *_KINGS, groups.POCKETS, groups.DROP_CHECKS, groups.PROMOTED),
    "kingofthehill": (*_CHESS, groups.HILL),
    "3check": (*_CHESS, groups.CHECKS_GIVEN),
    "antichess": (*_BOARD, *_MATERIAL, groups.FORCED_CAPTURES, groups.ARMY),
    "atomic": (*_CHESS, groups.EXPLOSIONS),
    "horde": (*_CHESS, groups.HORDE_PIECES, groups.ARMY),
    "racingkings": (*_CHESS, groups.RACE, groups.RACE_STEPS),
}

_MOVES = (groups.MOVE_TARGET, groups.MOVE_ORIGIN, groups.MOVE_TACTICS, groups.MOVE_SAFETY, groups.MOVE_THREATS)
_KING_MOVES = (*_MOVES, groups.MOVE_THEIR_KING, groups.MOVE_OUR_KING)
_MOVE_GROUPS = dict.fromkeys(_POSITION_GROUPS, (*_KING_MOVES, groups.MOVE_RINGS)) | {
    "crazyhouse": (*_KING_MOVES, groups.MOVE_RINGS, groups.MOVE_POCKET),
    "antichess": (*_MOVES, groups.MOVE_FORCES),
    "atomic": (*_KING_MOVES, groups.MOVE_EXPLOSION),
}


def _layout_for(variant: str) -> FeatureLayout:
    """Return a variant's layout. That for all variants has the groups of each, and one that tells them apart."""
    names = [served.name for served in playable_variants(variant)]
    position_groups = {group for name in names for group in _POSITION_GROUPS[name]}
    if variant == ALL_VARIANTS:
        position_groups.add(groups.VARIANT)
    return FeatureLayout(
        name=f"{'lichess' if variant == ALL_VARIANTS else variant}-{SPARSE_FAMILY}",
        variant=variant,
        kind=SPARSE,
        position_groups=tuple(sorted(position_groups)),
        move_groups=tuple(sorted({group for name in names for group in _MOVE_GROUPS[name]})),
    )


SPARSE_LAYOUTS = {layout.name: layout for layout in map(_layout_for, [*_POSITION_GROUPS, ALL_VARIANTS])}
SPARSE_FAMILIES = {SPARSE_FAMILY: {layout.variant: name for name, layout in SPARSE_LAYOUTS.items()}}
