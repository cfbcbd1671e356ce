"""The engine's options."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crazyengine.errors import InputError, unknown_name
from crazyengine.model_paths import short_name, without_alias
from crazyengine.rules.ini.sections import built_in_names
from crazyengine.tunables import TUNABLES

_EMPTY_STRING = "<empty>"  # This is how UCI spells it.
_MAX_DIGITS = 19

OptionValue = str | int | bool

MODELS_OWN = "auto"
LOWEST_LEVEL = 600
FULL_STRENGTH = 4000  # The highest UCI_Elo.

ModelImporter = Callable[[Path, str | None], bytes]
"""Given another tool's model file and the layout that the user has named, it returns an ONNX model of ours."""


@dataclass(frozen=True)
class Option:
    """An option, whose UCI type follows from its default: check for bool, spin for int, and else combo or string.

    A string whose default is MODELS_OWN takes a fraction instead.
    """

    name: str
    default: OptionValue
    minimum: float = 0
    maximum: float = 0
    choices: tuple[str, ...] = ()

    @property
    def type(self) -> str:
        if isinstance(self.default, bool):
            return "check"
        if isinstance(self.default, int):
            return "spin"
        return "combo" if self.choices else "string"

    def declaration(self) -> str:
        if isinstance(self.default, bool):
            values = f"default {str(self.default).lower()}"
        elif isinstance(self.default, int):
            values = f"default {self.default} min {self.minimum} max {self.maximum}"
        elif self.choices:
            values = f"default {self.default}" + "".join(f" var {choice}" for choice in self.choices)
        else:
            values = f"default {self.default or _EMPTY_STRING}"
        return f"option name {self.name} type {self.type} {values}"

    def parse(self, text: str) -> OptionValue:
        """Return the value that a text stands for. Raises InputError if the option cannot take it."""
        if isinstance(self.default, bool):
            return self._parse_choice(text, ("false", "true")) == "true"
        if isinstance(self.default, int):
            is_number = text.isdecimal() and len(text) <= _MAX_DIGITS
            if not is_number or not self.minimum <= int(text) <= self.maximum:
                raise InputError(f"{self.name} is a whole number from {self.minimum} to {self.maximum}, not {text!r}.")
            return int(text)
        if self.choices:
            return self._parse_choice(text, self.choices)
        if self.default == MODELS_OWN:
            return self._parse_fraction(text)
        return text.strip('"').replace(_EMPTY_STRING, "")

    def _parse_fraction(self, text: str) -> str:
        if text.lower() in (MODELS_OWN, "", _EMPTY_STRING):
            return MODELS_OWN
        with contextlib.suppress(ValueError):
            if self.minimum <= float(text) <= self.maximum:
                return text
        raise InputError(f"{self.name} is auto or a number from {self.minimum:g} to {self.maximum:g}, not {text!r}.")

    def _parse_choice(self, text: str, choices: tuple[str, ...]) -> str:
        choice = without_alias(text)
        if choice not in choices:
            raise unknown_name(f"value of {self.name}", text, choices)
        return choice


def engine_options(model: str, layout: str, variant: str) -> dict[str, Option]:
    """The options, with the given defaults. Their keys are in lower case, since UCI ignores the case of names."""
    variants = tuple(dict.fromkeys([*built_in_names(), short_name(variant)]))
    options = (
        Option("Model", default=model),
        Option("Layout", default=layout),
        Option("Device", default="auto", choices=("auto", "cpu")),
        Option("UCI_Variant", default=short_name(variant), choices=variants),
        Option("VariantPath", default=""),
        Option("UCI_Chess960", default=False),
        Option("Threads", default=1, minimum=1, maximum=1024),
        Option("Hash", default=256, minimum=1, maximum=1 << 20),
        Option("Batch Size", default=16, minimum=1, maximum=4096),
        Option("Move Overhead", default=20, minimum=0, maximum=60_000),
        Option("Ponder", default=False),
        Option("MultiPV", default=1, minimum=1, maximum=500),
        Option("UCI_ShowWDL", default=False),
        Option("UCI_LimitStrength", default=False),
        Option("UCI_Elo", default=1500, minimum=LOWEST_LEVEL, maximum=FULL_STRENGTH),
        Option("Nodes", default=0, minimum=0, maximum=2**31 - 1),
        Option("Temperature", default=MODELS_OWN, minimum=0, maximum=100),
        Option("TempCutoffMove", default=0, minimum=0, maximum=1000),
        Option("Seed", default=0, minimum=0, maximum=2**31 - 1),
        # UCI has no type for fractions, so the search's constants are strings.
        *(Option(each.uci_name, MODELS_OWN, each.lowest, each.highest) for each in TUNABLES.values() if each.uci_name),
        Option("SyzygyPath", default=""),
        Option("OwnBook", default=False),
        Option("BookFile", default=""),
    )
    return {option.name.lower(): option for option in options}
