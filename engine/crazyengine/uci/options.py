"""The engine's options."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crazyengine.errors import InputError, unknown_name

# The rules take too long to import before `uciok`. A test keeps this in step with them.
VARIANT_NAMES = ("chess", "crazyhouse", "kingofthehill", "3check", "antichess", "atomic", "horde", "racingkings")
_EMPTY = "<empty>"

Value = str | int | bool
Translator = Callable[[Path, str | None], bytes]
"""Makes one of our ONNX models of another tool's file, given the layout that the user named."""


@dataclass(frozen=True)
class Option:
    name: str
    default: Value
    bounds: tuple[int, int] = (0, 0)
    choices: tuple[str, ...] = ()

    def declaration(self) -> str:
        if isinstance(self.default, bool):
            kind = f"check default {str(self.default).lower()}"
        elif isinstance(self.default, int):
            kind = f"spin default {self.default} min {self.bounds[0]} max {self.bounds[1]}"
        elif self.choices:
            kind = f"combo default {self.default}" + "".join(f" var {choice}" for choice in self.choices)
        else:
            kind = f"string default {self.default or _EMPTY}"
        return f"option name {self.name} type {kind}"

    def parse(self, text: str) -> Value:
        if isinstance(self.default, bool):
            return self._choice(text, ("false", "true")) == "true"
        if isinstance(self.default, int):
            low, high = self.bounds
            if not (text.isdecimal() and len(text) < 20 and low <= int(text) <= high):
                raise InputError(f"{self.name} is a whole number from {low} to {high}, not {text!r}.")
            return int(text)
        return self._choice(text, self.choices) if self.choices else text.strip('"').replace(_EMPTY, "")

    def _choice(self, text: str, choices: tuple[str, ...]) -> str:
        if text.lower() not in choices:
            raise unknown_name(f"value of {self.name}", text, choices)
        return text.lower()


def engine_options(model: str, layout: str, variant: str) -> dict[str, Option]:
    """By their names in lower case, since UCI ignores case there."""
    options = (
        Option("Model", model),
        Option("Layout", layout),
        Option("UCI_Variant", variant, choices=VARIANT_NAMES),
        Option("UCI_Chess960", False),
        Option("Threads", 1, (1, 1024)),
        Option("Hash", 256, (1, 1 << 20)),
        Option("Batch Size", 16, (1, 4096)),
        Option("Move Overhead", 20, (0, 60_000)),
        Option("Ponder", False),
        Option("MultiPV", 1, (1, 500)),
        Option("UCI_ShowWDL", False),
        Option("SyzygyPath", ""),  # unused, but lichess-bot's default settings fail without it
    )
    return {option.name.lower(): option for option in options}
