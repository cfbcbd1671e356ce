"""One training loop, with its settings, schedules, optimizers and checkpoints."""
