"""What a person sees of each generation: a few lines, and TensorBoard."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from DeepCrazyhouse.rl.record import LOGS, RL_FILE, Generation, Match, RLRecord
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.tensorboard import EventLog


def _result(match: Match) -> str:
    return f"{match.elo:+.0f} Elo ({match.elo_low:+.0f} to {match.elo_high:+.0f}, {match.games} games)"


def describe_generation(g: Generation) -> str:
    """Both matches may have the same opponent, so each line says what its match is for."""
    seconds = sum(g.seconds.values())
    verdict = "Promoted" if g.promoted else "Not promoted"
    lines = [
        f"Generation {g.number}: {g.selfplay['games']:,} games, {g.samples:,} samples, {seconds:.0f} s. {verdict}.",
        f"  Policy loss {g.metrics['policy_loss']:.3f}, value loss {g.metrics['value_loss']:.3f}.",
    ]
    if g.arena:
        lines.append(f"  Gate: {_result(g.arena)} against {g.arena.opponent} (best so far).")
    if g.anchor:
        lines.append(f"  Anchor: {_result(g.anchor)} against {g.anchor.opponent} (fixed).")
    return "\n".join(lines)


def write_scalars(run: Path, g: Generation) -> None:
    elo = {
        f"{name}{end}": getattr(match, f"elo{end}")
        for name, match in (("arena", g.arena), ("anchor", g.anchor))
        for end in ("", "_low", "_high")
        if match
    }
    sections: dict[str, Mapping[str, float]] = {
        "selfplay": g.selfplay,
        "seconds": g.seconds,
        "train": {"steps": g.steps, "samples": g.samples},
        "val": g.metrics,
        "elo": elo | {"chained": g.chained_elo, "promoted": g.promoted},
    }
    # A generation that is written again after a crash replaces its earlier points.
    with contextlib.closing(EventLog(run / LOGS, g.number, file_suffix=f".{g.number:04d}")) as events:
        for section, scalars in sections.items():
            events.add_scalars({f"{section}/{name}": value for name, value in scalars.items()}, g.number)


def describe_rl(run: Path) -> dict[str, Any]:
    record = read_record(run / RL_FILE, RLRecord)
    done = record.done
    return {
        "kind": "rl",
        **record.model_dump(include={"format_version", "variant", "layout"}),
        "generations": len(done),
        "best": record.best.number,
        **{key: sum(generation.selfplay[key] for generation in done) for key in ("games", "positions")},
        "samples": sum(generation.samples for generation in done),
        "seconds": record.seconds,
        "settings": record.settings,
        "history": [generation.model_dump() for generation in record.generations],
    }
