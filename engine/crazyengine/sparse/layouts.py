"""The layouts of sparse networks, by name. Models store a layout's name, so its features must never change.

Each variant has a plain layout, such as `chess-sparse`. The name of any other lists the groups that it has more or
less than that one, such as `chess-sparse+attack_pairs-mobility`. So a new group needs no new entry here.
"""

import dataclasses
import re
from collections.abc import Collection

from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.variants import ALL_VARIANTS, playable_variants
from crazyengine.sparse import groups
from crazyengine.sparse.groups import GROUPS, MOVE_GROUPS, FeatureGroup
from crazyengine.sparse.kind import SPARSE
from crazyengine.sparse.layout import SPARSE_FAMILY, FeatureLayout
from crazyengine.sparse.move_features import GROUPS_OF_SLOTS

_PLAIN_POSITION_SLOTS = 160
_PLAIN_MOVE_SLOTS = tuple(range(8))
_POSITION_SLOTS = 220  # The sum of up to 256 rows of int8 fits into 16 bits.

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
        position_slots=_PLAIN_POSITION_SLOTS,
        move_slots=_PLAIN_MOVE_SLOTS,
    )


SPARSE_LAYOUTS = {layout.name: layout for layout in map(_layout_for, [*_POSITION_GROUPS, ALL_VARIANTS])}
SPARSE_FAMILIES = {SPARSE_FAMILY: {layout.variant: name for name, layout in SPARSE_LAYOUTS.items()}}


def with_changes(chosen: Collection[FeatureGroup], changes: str) -> set[FeatureGroup]:
    """Return the groups after changes such as "+attack_pairs-mobility". Raises InputError for an unknown name."""
    changed = set(chosen)
    for sign, name in re.findall(r"([+-]?)([^\s,+-]+)", changes):
        if name not in GROUPS:
            raise unknown_name("group of features", name, GROUPS)
        if sign == "-":
            changed.discard(GROUPS[name])
        else:
            changed.add(GROUPS[name])
    return changed


def plain_layout_of(layout: FeatureLayout) -> FeatureLayout:
    return SPARSE_LAYOUTS["".join(layout.name.partition(SPARSE_FAMILY)[:2])]


def with_groups(layout: FeatureLayout, chosen: Collection[FeatureGroup]) -> FeatureLayout:
    """Return the layout for the same variant that has just these groups."""
    plain = plain_layout_of(layout)
    if set(chosen) == plain.groups:
        return dataclasses.replace(plain, variant=layout.variant)
    if groups.MOVE_TARGET not in chosen:
        raise InputError("The features must include move_target, which tells a move from the padding.")
    added = [f"+{name}" for name, group in GROUPS.items() if group in chosen and group not in plain.groups]
    removed = [f"-{name}" for name, group in GROUPS.items() if group in plain.groups and group not in chosen]
    move_groups = MOVE_GROUPS.intersection(chosen)
    return dataclasses.replace(
        layout,
        name="".join([plain.name, *added, *removed]),
        position_groups=tuple(sorted(set(chosen) - move_groups)),
        move_groups=tuple(sorted(move_groups)),
        position_slots=_POSITION_SLOTS,
        move_slots=tuple(slot for slot, sharers in enumerate(GROUPS_OF_SLOTS) if sharers & move_groups),
    )


def usual_groups(layout: FeatureLayout) -> set[FeatureGroup]:
    """Return the groups that a new network for the layout's variant gets."""
    usual = with_changes(plain_layout_of(layout).groups, "+attack_pairs+move_risks-move_safety")
    if groups.MATERIAL in usual:
        usual.add(groups.MATERIAL_SETS)
    return with_changes(usual, "+move_flights+move_defence") if groups.MOVE_RINGS in usual else usual


def find_changed_layout(name: str) -> FeatureLayout | None:
    """Return the layout that a plain one's name and some changes stand for, or None if `name` is no such name."""
    variant, family, changes = name.partition(SPARSE_FAMILY)
    plain = SPARSE_LAYOUTS.get(variant + family)
    if plain is None or not changes.startswith(("+", "-")):
        return None
    return with_groups(plain, with_changes(plain.groups, changes))
