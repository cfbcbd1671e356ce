"""Reinforcement learning in the manner of AlphaZero: self-play, training on its games, and promotion.

Start with `loop`, which takes each generation through its stages. Before the first, `setup` opens the run with the
settings of `config`. The games come from `selfplay`, or from a `worker` by way of the `inbox`. `replay_window` chooses
the games to learn from, `contender` trains on them, and `gate` plays the new network's matches.

`record` holds the run's state, and `reporting` presents it. `model_files` writes the networks, `retention` deletes old
generations, and `run_folder` keeps the run from harming the user's files. `update` offers the training stage alone,
as CrazyAra's function `update_network`.
"""
