"""The arguments of `go`."""

import itertools
import re
from dataclasses import dataclass

from crazyengine.search.clock import SearchLimits

_NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "movetime", "nodes", "depth", "mate", "perft")
_KEYWORDS = (*_NUMBERS, "infinite", "ponder", "searchmoves")
_NUMBER = re.compile(r"[-+]?\d{1,18}(\.\d*)?")


@dataclass(frozen=True)
class Go:
    numbers: dict[str, int]
    moves: list[str]
    ponder: bool
    endless: bool
    complaints: list[str]

    def limits(self, white: bool) -> SearchLimits:
        def seconds(name: str) -> float | None:
            return self.numbers[name] / 1000 if name in self.numbers else None

        if self.endless:
            return SearchLimits()
        ours, theirs = "wb" if white else "bw"
        clock = seconds(f"{ours}time")
        return SearchLimits(
            nodes=self.numbers.get("nodes"),
            depth=self.numbers.get("depth"),
            mate=self.numbers.get("mate"),
            move_time=seconds("movetime"),
            clock=seconds(f"{theirs}time") if clock is None else clock,
            increment=max(seconds(f"{ours}inc") or 0, 0),
            moves_to_go=max(self.numbers.get("movestogo", 0), 0) or None,
        )


def parse_go(words: list[str]) -> Go:
    """Never fails, since a GUI waits for a move whatever it sent. What makes no sense goes into `complaints`."""
    numbers, moves, complaints, keyword = {}, [], [], ""
    for word, following in itertools.pairwise([*words, ""]):
        if word in _KEYWORDS:
            keyword = word
            if word in _NUMBERS and _NUMBER.fullmatch(following):
                numbers[word] = int(following.partition(".")[0])
            elif word in _NUMBERS:
                complaints.append(f"go {word} needs a number, not {following!r}.")
        elif keyword == "searchmoves":
            moves.append(word)
        elif keyword in _NUMBERS:
            keyword = ""
        else:
            complaints.append(f"Unknown argument {word!r} of go.")
    limited = bool(numbers.keys() - {"winc", "binc", "movestogo"})
    if complaints and not limited:
        numbers["nodes"], limited = 1, True  # a misspelt limit must not become a search without end
    return Go(numbers, moves, "ponder" in words, "infinite" in words or not limited, complaints)
