"""What a person sees of each generation: a line, and TensorBoard."""

from collections.abc import Mapping
from pathlib import Path

import tensorboardX

from DeepCrazyhouse.rl.record import Generation, Match


def _result(match: Match) -> str:
    interval = f"{match.elo_low:+.0f} to {match.elo_high:+.0f}, {match.games} games"
    return f"{match.elo:+.0f} Elo ({interval}) against {match.opponent}"


def describe_generation(g: Generation) -> str:
    seconds = sum(g.seconds.values())
    matches = "".join(f"; {_result(match)}" for match in (g.arena, g.anchor) if match)
    return (
        f"Generation {g.number}: {g.selfplay['games']:,} games, {g.samples:,} samples, {seconds:.0f} s; "
        f"policy loss {g.metrics['policy_loss']:.3f}, value loss {g.metrics['value_loss']:.3f}{matches}. "
        f"{'Promoted' if g.promoted else 'Not promoted'}."
    )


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
    folder = str((run / "logs").absolute())
    with tensorboardX.SummaryWriter(folder, purge_step=g.number, filename_suffix=f".{g.number:04d}") as writer:
        for section, scalars in sections.items():
            for name, value in scalars.items():
                writer.add_scalar(f"{section}/{name}", float(value), g.number)
