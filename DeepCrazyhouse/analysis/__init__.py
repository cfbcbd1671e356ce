"""Tools that show whether a run learns, and which settings should change.

`runs` opens the folder of `train` or `rl` and lists its snapshots, and `snapshot_selection` picks or prunes them.
`divergence`, `snapshot_tournament` and `noise` each measure some snapshots, and `report` sums a run up in one page.
`lr_range`, `sweep` (with `sweep_trials`) and `inference_speed` help to choose settings. All of them write their results
through `plots` and `csv_tables`.
"""
