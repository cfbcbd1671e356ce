"""A run's record as people see it: the result of `rl` and `info`, lines of text, and scalars for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from DeepCrazyhouse.rl.record import Generation, Match, read_rl_record


class RLSummary(TypedDict):
    """The counts cover the finished generations. The time and the history also cover one that is in progress."""

    kind: str
    format_version: int
    variant: str
    layout: str
    generations: int
    best: int
    games: int
    deleted_games: int  # those of the games that max_disk_gb has removed
    positions: int
    samples: int
    seconds: float
    settings: dict[str, Any]
    history: list[dict[str, Any]]  # the fields of each Generation


def describe_rl(run: Path) -> RLSummary:
    record = read_rl_record(run)
    done = record.done
    return RLSummary(
        kind="rl",
        format_version=record.format_version,
        variant=record.variant,
        layout=record.layout,
        generations=len(done),
        best=record.best.number,
        games=sum(generation.selfplay["games"] for generation in done),
        deleted_games=sum(generation.deleted_games for generation in done),
        positions=sum(generation.selfplay["positions"] for generation in done),
        samples=sum(generation.samples for generation in done),
        seconds=record.seconds,
        settings=record.settings,
        history=[generation.model_dump() for generation in record.generations],
    )


def _describe_match(match: Match) -> str:
    interval = f"{match.elo_low:+.0f} to {match.elo_high:+.0f}"
    return f"{match.elo:+.0f} Elo ({interval}, {match.games} games) against {match.opponent}"


def describe_generation(generation: Generation) -> str:
    """A few lines about a finished generation."""
    work = f"{generation.selfplay['games']:,} games, {generation.samples:,} samples, {generation.total_seconds:.0f} s"
    verdict = "Promoted" if generation.promoted else "Not promoted"
    metrics = generation.metrics
    lines = [
        f"Generation {generation.number}: {work}. {verdict}.",
        f"  Policy loss {metrics['policy_loss']:.3f}, value loss {metrics['value_loss']:.3f}.",
    ]
    # The matches may have the same opponent, so each line says what its match is for.
    if generation.arena:
        lines.append(f"  Gate: {_describe_match(generation.arena)} (best so far).")
    if generation.start:
        finding = "no worse" if generation.start.verdict == "H1" else "not shown to be as good"
        lines.append(f"  Start: {_describe_match(generation.start)} ({finding}).")
    match = generation.link or generation.anchor
    if match and generation.chained_margin is not None:
        low = generation.chained_elo - generation.chained_margin
        high = generation.chained_elo + generation.chained_margin
        lines.append(f"  Anchor: {_describe_match(match)}.")
        lines.append(f"  Chained: {generation.chained_elo:+.0f} Elo ({low:+.0f} to {high:+.0f}) over generation 0.")
    elif generation.anchor:
        lines.append(f"  Anchor: {_describe_match(generation.anchor)} (fixed).")
    return "\n".join(lines)


def tensorboard_scalars(generation: Generation) -> dict[str, float]:
    """A generation's numbers, by their tags in TensorBoard."""
    elo: dict[str, float] = {"chained": generation.chained_elo, "promoted": generation.promoted}
    for name, match in {"arena": generation.arena, "start": generation.start, "anchor": generation.anchor}.items():
        if match:
            elo[name] = match.elo
            elo[f"{name}_low"] = match.elo_low
            elo[f"{name}_high"] = match.elo_high
    sections: dict[str, Mapping[str, float]] = {
        "selfplay": generation.selfplay,
        "seconds": generation.seconds,
        "seconds_during_selfplay": generation.during_selfplay,
        "train": {"steps": generation.steps, "samples": generation.samples},
        "val": generation.metrics,
        "elo": elo,
    }
    return {f"{section}/{name}": value for section, scalars in sections.items() for name, value in scalars.items()}
