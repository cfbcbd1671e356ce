"""The kinds of network, and their layouts by name. No other module names more than one kind."""

import dataclasses
from typing import Any, cast

from crazyengine.convolutional.kind import CONVOLUTIONAL
from crazyengine.convolutional.layouts import PLANE_FAMILIES, PLANE_LAYOUTS
from crazyengine.errors import InputError, unknown_name
from crazyengine.interfaces import Layout
from crazyengine.model_paths import short_name
from crazyengine.rules.variants import ALL_VARIANTS, XIANGQI, covers, is_designed
from crazyengine.sparse.kind import SPARSE
from crazyengine.sparse.layout import SPARSE_FAMILY
from crazyengine.sparse.layouts import DESIGNED, SPARSE_FAMILIES, SPARSE_LAYOUTS, designed_layout, find_changed_layout

KINDS = {kind.name: kind for kind in (CONVOLUTIONAL, SPARSE)}
BUNDLED_KIND = SPARSE  # That of the networks which play when no model is named.

LAYOUTS: dict[str, Layout] = {**PLANE_LAYOUTS, **SPARSE_LAYOUTS}
# A family names a layout for each variant. A variant that is not listed takes the layout for ALL_VARIANTS.
LAYOUT_FAMILIES = PLANE_FAMILIES | SPARSE_FAMILIES


def default_family(variant: str | None) -> str:
    return SPARSE_FAMILY if variant and is_designed(variant) else "tactics"


def _layout_name_in_family(family: str, variant: str) -> str:
    if is_designed(variant) and family != SPARSE_FAMILY:
        raise InputError(f"Only a sparse network can learn {short_name(variant)}, since it is no variant of Lichess.")
    if is_designed(variant):
        return designed_layout(variant).name
    names = LAYOUT_FAMILIES[family]
    if variant == XIANGQI and XIANGQI not in names:
        raise InputError(f"There is no {family} network for xiangqi, since its features need a board of 8x8.")
    return names.get(variant, names[ALL_VARIANTS])


def layout_named(name: str) -> Layout | None:
    return LAYOUTS.get(name) or find_changed_layout(name)


def find_layout(name: str | None, variant: str | None = None) -> Layout:
    """Find a layout by its name. If a variant is given, the result has that variant, even where it serves for all.

    With a variant, `name` may also be a family, or None for the default family.
    Raises InputError for an unknown name, or for a layout that does not serve the variant.
    """
    name = name or default_family(variant)
    if variant and name in LAYOUT_FAMILIES:
        name = _layout_name_in_family(name, variant)
    layout = layout_named(name)
    if layout is None:
        known = [*LAYOUTS, *LAYOUT_FAMILIES] if variant else list(LAYOUTS)
        raise unknown_name("layout", name, known)
    if variant and not (is_designed(variant) if layout.variant == DESIGNED else covers(layout.variant, variant)):
        raise InputError(f"The layout {name} is for {layout.variant}, but the positions are {short_name(variant)}.")
    if variant is None or variant == layout.variant:
        return layout
    return cast(Layout, dataclasses.replace(cast(Any, layout), variant=variant))
