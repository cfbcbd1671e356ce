"""One training loop for every network and framework.

`config` defines the settings, and `presets` reads them from TOML. `agent` is the entry point: it joins a
`starting_network` with its `training_data`, takes the run's folder (`run_record`, `run_files`), and starts the `loop`.

In each step the loop turns a batch into `targets`, looks up the learning rate in the `schedules`, and has one of the
`backends` compute the gradient, which one of the shared `optimizers` applies. The `step_metrics` go to the `logger`.
From time to time the loop validates (`metrics`) and writes `checkpoints` and `snapshots`. Under torchrun,
`distributed` keeps the processes in step. `evaluation` computes the same metrics for a finished model file.
"""
