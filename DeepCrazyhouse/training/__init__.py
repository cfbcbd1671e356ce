"""One training loop for every network and framework.

`config` defines the settings, and `presets` reads them from TOML. `agent` is the entry point: it joins a
`starting_network` with its `training_data`, takes the run's folder (`run_record`, `run_files`), and starts the `loop`.

In each step the `network_trainer` turns a batch into `targets`, looks up the learning rate in the `schedules`, and has
the back end learn from it. The loop hands the step's metrics to the `logger`. From time to time it validates
(`metrics`) and writes `checkpoints` and `snapshots`. `evaluation` computes the same metrics for a finished model file.
"""
