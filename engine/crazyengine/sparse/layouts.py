"""The layouts of sparse networks, by name. Models store a layout's name, so its features must never change.

Each variant of Lichess has a plain layout, such as `chess-sparse`, and all others share `designed-sparse`. The name of
any other layout lists the groups that it has more or less than a plain one, as `chess-sparse+attack_pairs-mobility`.
"""

import dataclasses
import re
from collections.abc import Collection

from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.lookup import find_variant, playable_variants
from crazyengine.rules.record import ANY_LETTER
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, Variant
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
_MOVES = (groups.MOVE_TARGET, groups.MOVE_ORIGIN, groups.MOVE_TACTICS, groups.MOVE_SAFETY, groups.MOVE_THREATS)
_PAWN_STRUCTURE = (
    *(groups.WEAK_PAWNS, groups.PAWN_CONTACTS, groups.OPEN_FILES, groups.BISHOPS_PAWNS, groups.OUTPOSTS),
    *(groups.PASSER_PATHS, groups.PASSER_KINGS, groups.OPPOSITION),
)
_FORCING = (
    *(groups.OFFERS, groups.BAITS, groups.TEMPI, groups.CAPTURE_CHAINS, groups.PIECE_OFFSETS),
    *(groups.MOVE_CHAINS, groups.MOVE_EXPOSURE),
)

DESIGNED = "designed"  # This stands in a layout's name for any variant that is not one of Lichess.


def _groups_for_rules(variant: Variant) -> set[FeatureGroup]:
    rules = variant.rules
    traits = variant.traits
    only_forces = rules.must_capture and not traits.kings_matter and not rules.blast_on_capture
    watches_types = bool(rules.extinction_piece_types - {ANY_LETTER}) and not rules.as_on_lichess
    wanted = [
        (True, (*_BOARD, *_MOVES)),
        (not traits.recycles_pieces, _MATERIAL),
        (traits.kings_matter, (*_KINGS, groups.MOVE_THEIR_KING, groups.MOVE_OUR_KING)),
        (traits.kings_matter and not rules.blast_on_capture, [groups.MOVE_RINGS]),
        (traits.has_pockets, (groups.POCKETS, groups.DROP_CHECKS, groups.PROMOTED, groups.MOVE_POCKET)),
        (traits.has_pockets and rules.commoner, [groups.KINGS_IN_HAND]),
        (traits.checks_to_win > 0, [groups.CHECKS_GIVEN]),
        (traits.checks_to_win > 3, [groups.CHECKS_LEFT]),
        (traits.has_hill, [groups.HILL]),
        (traits.has_race, (groups.RACE, groups.RACE_STEPS)),
        (rules.blast_on_capture, (groups.EXPLOSIONS, groups.MOVE_EXPLOSION)),
        (rules.must_capture, (groups.FORCED_CAPTURES, groups.MOVE_FORCES if only_forces else groups.MOVE_OFFERS)),
        (traits.counts_all_pieces, [groups.ARMY]),
        (traits.has_horde, [groups.HORDE_PIECES]),
        (watches_types, [groups.LAST_PIECES]),
        (not traits.treats_colors_alike and not rules.as_on_lichess, [groups.BLACK_TO_MOVE]),
    ]
    return {group for is_wanted, some_groups in wanted if is_wanted for group in some_groups}


def _plain_layout(prefix: str, variant: str, chosen: set[FeatureGroup]) -> FeatureLayout:
    return FeatureLayout(
        name=f"{prefix}-{SPARSE_FAMILY}",
        variant=variant,
        kind=SPARSE,
        position_groups=tuple(sorted(chosen - MOVE_GROUPS)),
        move_groups=tuple(sorted(chosen & MOVE_GROUPS)),
        position_slots=_PLAIN_POSITION_SLOTS,
        move_slots=_PLAIN_MOVE_SLOTS,
    )


_PLAIN_LAYOUTS = [
    *(_plain_layout(name, name, _groups_for_rules(variant)) for name, variant in VARIANTS.items()),
    _plain_layout("lichess", ALL_VARIANTS, {groups.VARIANT}.union(*map(_groups_for_rules, VARIANTS.values()))),
]
SPARSE_LAYOUTS = {layout.name: layout for layout in _PLAIN_LAYOUTS}
_BASES = SPARSE_LAYOUTS | {f"{DESIGNED}-{SPARSE_FAMILY}": _plain_layout(DESIGNED, DESIGNED, {*_BOARD, *_MOVES})}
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
    return _BASES["".join(layout.name.partition(SPARSE_FAMILY)[:2])]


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


def designed_layout(variant: str) -> FeatureLayout:
    """Return the layout that the rules of a variant call for."""
    base = dataclasses.replace(_BASES[f"{DESIGNED}-{SPARSE_FAMILY}"], variant=variant)
    return with_groups(base, usual_groups(base))


def _later_groups(variant: Variant) -> set[FeatureGroup]:
    """Return the groups that no plain layout has, but that are worth their time under a variant's rules."""
    rules = variant.rules
    traits = variant.traits
    is_like_chess = not (traits.recycles_pieces or traits.has_horde or rules.must_capture)
    wanted = [
        (traits.has_exchanges and not traits.recycles_pieces, (groups.EXCHANGES, groups.FORKS)),
        (rules.blast_on_capture, (groups.BLAST_THREATS, groups.BLAST_GAINS)),
        (is_like_chess and not traits.has_race, _PAWN_STRUCTURE),
        (rules.must_capture, _FORCING),
    ]
    return {group for is_wanted, some_groups in wanted if is_wanted for group in some_groups}


def usual_groups(layout: FeatureLayout) -> set[FeatureGroup]:
    """Return the groups that a new network for the layout's variant gets."""
    plain = plain_layout_of(layout)
    by_rules = _groups_for_rules(find_variant(layout.variant)) if plain.variant == DESIGNED else plain.groups
    usual = with_changes(by_rules, "+attack_pairs+move_risks-move_safety")
    usual.update(*map(_later_groups, playable_variants(layout.variant)))
    if groups.MATERIAL in usual:
        usual.add(groups.MATERIAL_SETS)
    return with_changes(usual, "+move_flights+move_defence") if groups.MOVE_RINGS in usual else usual


def find_changed_layout(name: str) -> FeatureLayout | None:
    """Return the layout that a plain one's name and some changes stand for, or None if `name` is no such name."""
    variant, family, changes = name.partition(SPARSE_FAMILY)
    plain = _BASES.get(variant + family)
    if plain is None or changes[:1] not in ("+", "-", ""):
        return None
    return with_groups(plain, with_changes(plain.groups, changes))
