"""The rules of the eight variants of Lichess."""

import dataclasses
from typing import Any

from crazyengine.model_paths import VARIANT_NAMES
from crazyengine.rules.ini.sections import built_in_sections, rules_of_section
from crazyengine.rules.record import Rules, ranks

_UNLIKE_FAIRY_STOCKFISH: dict[str, dict[str, Any]] = {
    "crazyhouse": {"n_move_rule": 0},
    "horde": {"double_step_region": (ranks(1, 2), ranks(7, 8))},  # Either colour may be the horde.
}


def _rules_on_lichess(name: str) -> Rules:
    built_in = rules_of_section(name, built_in_sections())
    return dataclasses.replace(built_in, as_on_lichess=True, **_UNLIKE_FAIRY_STOCKFISH.get(name, {}))


LICHESS_RULES = {name: _rules_on_lichess(name) for name in VARIANT_NAMES}
