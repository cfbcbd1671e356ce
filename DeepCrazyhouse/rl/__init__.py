"""Reinforcement learning in the manner of AlphaZero: self-play, training on its games, and promotion.

Start with `loop`, which takes each generation through its stages. Before the first, `setup` opens the run with the
settings of `config`. The games come from `selfplay`, or from a `worker` by way of the `inbox`. `gate` plays the new
network's matches, and `timing` fits the generations into the run's length.

There are two kinds of trainer. After each generation's games, `update_trainer` lets `contender` train on the
`replay_window`. During the games, `continuous_trainer` trains on the `replay_buffer`.

`record` holds the run's state, and `reporting` presents it. `model_files` writes the networks, `retention` deletes old
generations, and `run_folder` keeps the run from harming the user's files. `update` offers the training stage alone,
as CrazyAra's function `update_network`.
"""
