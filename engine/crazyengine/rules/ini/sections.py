"""The sections of a file, each of which defines a variant, and those that are built in."""

import contextlib
import functools
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from crazyengine.errors import InputError
from crazyengine.model_paths import VARIANT_NAMES, without_alias
from crazyengine.rules.ini.keys import keys_of, with_keys
from crazyengine.rules.record import Rules

NAME = r"[\w.+-]+"
_HEADER = re.compile(rf"\[\s*({NAME})\s*(?::\s*({NAME})\s*)?\]")
_MAX_BYTES = 10_000_000  # The file that comes with Fairy-Stockfish has a hundredth of this.

# A section without a parent has to name its pieces.
_WITHOUT_PARENT = Rules(pieces=frozenset(), promotion_piece_types=(frozenset(), frozenset()))


class Section(NamedTuple):
    parent: str | None
    keys: dict[str, str]
    faults: list[str]  # They matter only to those who use this variant.


def _parse(text: str) -> dict[str, Section]:
    sections: dict[str, Section] = {}
    section = Section(None, {}, [])
    for number, whole_line in enumerate(text.splitlines(), start=1):
        line = re.split("[#;]", whole_line)[0].strip()
        key, equals, value = line.partition("=")
        if header := _HEADER.fullmatch(line):
            faults = ["the file defines it twice"] if header[1] in sections else []
            section = Section(header[2], {}, faults)
            sections[header[1]] = section
        elif equals:
            section.keys[key.strip()] = value.strip()
        elif line:
            section.faults.append(f"line {number} is neither [NAME:PARENT] nor KEY = VALUE")
    return sections


def read_sections(file: Path) -> dict[str, Section]:
    """Return a file's sections by name. Raises InputError if it cannot be read or has none."""
    try:
        with file.open("rb") as stream:
            content = stream.read(_MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read the variants in {file}: {error.strerror}.") from None
    sections = _parse(content.decode(json.detect_encoding(content), errors="replace"))
    if not sections:
        raise InputError(f"{file} defines no variant. One begins with a line such as [hillhouse:crazyhouse].")
    return sections


@functools.cache
def built_in_sections() -> dict[str, Section]:
    return read_sections(Path(__file__).with_name("built_in.ini"))


def built_in_names() -> tuple[str, ...]:
    """Return the variants that need no file, with those of Lichess first."""
    return tuple(dict.fromkeys([*VARIANT_NAMES, *map(without_alias, built_in_sections())]))


def names_in_scope(sections: Mapping[str, Section]) -> list[str]:
    names = []
    for name in sections:
        with contextlib.suppress(InputError):
            rules_of_section(name, sections)
            names.append(name)
    return names


def rules_of_section(name: str, sections: Mapping[str, Section]) -> Rules:
    """Return the rules of one of the sections. Raises InputError with a clause that says what is wrong with it."""
    parent, keys, faults = sections[name]
    if faults:
        raise InputError(faults[0])
    if name == "chess":
        return Rules()
    if parent is None:
        return with_keys(_WITHOUT_PARENT, keys)
    # Fairy-Stockfish ignores a section that has the name of one of its own.
    ancestors = {other: section for other, section in sections.items() if other != name} | built_in_sections()
    if parent not in ancestors:
        raise InputError(f"its parent {parent} is not in the file, nor a built-in variant that is supported")
    try:
        inherited = rules_of_section(parent, ancestors)
    except InputError as fault:
        raise InputError(f"in its parent {parent}, {fault}") from None
    return with_keys(inherited, keys)


def section_text(name: str, rules: Rules) -> str:
    """Return a file that defines a variant."""
    return "".join([f"[{name}:chess]\n", *(f"{key} = {value}\n" for key, value in keys_of(rules).items())])
