"""The engine's options."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crazyengine.errors import InputError, unknown_name
from crazyengine.model_paths import VARIANT_NAMES

_EMPTY_STRING = "<empty>"  # This is how UCI spells it.
_MOST_DIGITS = 19

OptionValue = str | int | bool

# The options that overrule a model's search constants, under lc0's names. UCI has no type for fractions.
CONSTANT_OF_OPTION = {
    "CPuct": "cpuct",
    "CPuctBase": "cpuct_base",
    "FpuValue": "fpu_reduction",
    "PolicyTemperature": "policy_temperature",
}
MODELS_OWN = "auto"

ModelImporter = Callable[[Path, str | None], bytes]
"""Given another tool's model file and the layout that the user has named, it returns an ONNX model of ours."""


@dataclass(frozen=True)
class Option:
    """The UCI type follows from the default: a bool is a check, an int a spin, and a str a combo or a string."""

    name: str
    default: OptionValue
    minimum: int = 0
    maximum: int = 0
    choices: tuple[str, ...] = ()

    def declaration(self) -> str:
        if isinstance(self.default, bool):
            kind = f"check default {str(self.default).lower()}"
        elif isinstance(self.default, int):
            kind = f"spin default {self.default} min {self.minimum} max {self.maximum}"
        elif self.choices:
            kind = f"combo default {self.default}" + "".join(f" var {choice}" for choice in self.choices)
        else:
            kind = f"string default {self.default or _EMPTY_STRING}"
        return f"option name {self.name} type {kind}"

    def parse(self, text: str) -> OptionValue:
        """Raises InputError if the option cannot take this value."""
        if isinstance(self.default, bool):
            return self._parse_choice(text, ("false", "true")) == "true"
        if isinstance(self.default, int):
            is_number = text.isdecimal() and len(text) <= _MOST_DIGITS
            if not is_number or not self.minimum <= int(text) <= self.maximum:
                raise InputError(f"{self.name} is a whole number from {self.minimum} to {self.maximum}, not {text!r}.")
            return int(text)
        if self.choices:
            return self._parse_choice(text, self.choices)
        return text.strip('"').replace(_EMPTY_STRING, "")

    def _parse_choice(self, text: str, choices: tuple[str, ...]) -> str:
        if text.lower() not in choices:
            raise unknown_name(f"value of {self.name}", text, choices)
        return text.lower()


def engine_options(model: str, layout: str, variant: str) -> dict[str, Option]:
    """The options, with the given defaults. Their keys are in lower case, since UCI ignores the case of names."""
    options = (
        Option("Model", default=model),
        Option("Layout", default=layout),
        Option("UCI_Variant", default=variant, choices=VARIANT_NAMES),
        Option("UCI_Chess960", default=False),
        Option("Threads", default=1, minimum=1, maximum=1024),
        Option("Hash", default=256, minimum=1, maximum=1 << 20),
        Option("Batch Size", default=16, minimum=1, maximum=4096),
        Option("Move Overhead", default=20, minimum=0, maximum=60_000),
        Option("Ponder", default=False),
        Option("MultiPV", default=1, minimum=1, maximum=500),
        Option("UCI_ShowWDL", default=False),
        *(Option(name, default=MODELS_OWN) for name in CONSTANT_OF_OPTION),
        # Tablebases are not used, but lichess-bot's default settings fail without this option.
        Option("SyzygyPath", default=""),
    )
    return {option.name.lower(): option for option in options}
