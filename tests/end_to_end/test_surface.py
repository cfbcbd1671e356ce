"""A program that was written against a release keeps working: the public surface may grow, and never shrinks."""

import re

import pytest

import surface
from driving import STORED

RELEASED = set((STORED.parent / "surface.txt").read_text().splitlines())
RELEASED_JSON_KEYS = {fact for fact in RELEASED if fact.startswith("json ")}


def test_commands_names_arguments_settings_and_uci_options_stay():
    assert len(RELEASED - RELEASED_JSON_KEYS) > 500
    declared = surface.declared_surface()
    # A combo may gain further values.
    declared |= {line[: more.start()] for line in declared for more in re.finditer(" var ", line)}
    assert RELEASED - RELEASED_JSON_KEYS - declared == set()


@pytest.mark.slow
def test_json_keys_stay(tmp_path):
    assert len(RELEASED_JSON_KEYS) > 300
    assert RELEASED_JSON_KEYS - set(surface.json_keys(tmp_path)) == set()
