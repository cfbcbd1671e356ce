"""The arguments of `go`."""

import itertools
import re
from dataclasses import dataclass

from crazyengine.search.clock import SearchLimits

_LIMITS = ("wtime", "btime", "movetime", "nodes", "depth", "mate", "perft")
_KEYWORDS_WITH_A_NUMBER = (*_LIMITS, "winc", "binc", "movestogo")
_KEYWORDS = (*_KEYWORDS_WITH_A_NUMBER, "infinite", "ponder", "searchmoves")
_NUMBER = re.compile(r"[-+]?\d{1,18}(\.\d*)?")


@dataclass(frozen=True)
class GoCommand:
    numbers: dict[str, int]  # The number after each keyword that takes one.
    searchmoves: list[str]
    ponder: bool
    infinite: bool
    warnings: list[str]  # A sentence on each argument that made no sense.

    def limits(self, white_to_move: bool) -> SearchLimits:
        if self.infinite:
            return SearchLimits()
        us, them = ("w", "b") if white_to_move else ("b", "w")
        seconds = {keyword: number / 1000 for keyword, number in self.numbers.items()}
        moves_to_go = self.numbers.get("movestogo", 0)
        return SearchLimits(
            nodes=self.numbers.get("nodes"),
            depth=self.numbers.get("depth"),
            mate=self.numbers.get("mate"),
            move_time=seconds.get("movetime"),
            # The opponent's clock is a better guide than none.
            clock=seconds.get(f"{us}time", seconds.get(f"{them}time")),
            increment=max(seconds.get(f"{us}inc", 0), 0),
            moves_to_go=moves_to_go if moves_to_go > 0 else None,
        )


def parse_go(words: list[str]) -> GoCommand:
    """Read the words after `go`. This never fails, since a GUI waits for a move whatever it has sent."""
    numbers = {}
    searchmoves = []
    warnings = []
    keyword = None  # The keyword that the next word belongs to.
    for word, next_word in itertools.pairwise([*words, ""]):
        if word in _KEYWORDS:
            keyword = word
            if word in _KEYWORDS_WITH_A_NUMBER and _NUMBER.fullmatch(next_word):
                numbers[word] = int(next_word.partition(".")[0])
            elif word in _KEYWORDS_WITH_A_NUMBER:
                warnings.append(f"go {word} needs a number, not {next_word!r}.")
        elif keyword == "searchmoves":
            searchmoves.append(word)
        elif keyword in _KEYWORDS_WITH_A_NUMBER:
            # This word is the number, which was read together with its keyword.
            keyword = None
        else:
            warnings.append(f"Unknown argument {word!r} of go.")

    has_limit = any(limit in numbers for limit in _LIMITS)
    if warnings and not has_limit:
        # A misspelt limit must not become a search without end.
        numbers["nodes"] = 1
        has_limit = True
    return GoCommand(
        numbers=numbers,
        searchmoves=searchmoves,
        ponder="ponder" in words,
        infinite="infinite" in words or not has_limit,
        warnings=warnings,
    )
