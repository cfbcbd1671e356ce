"""`learn`: from games, or from none, to the strongest engine that the time allows.

`job` runs `convert`, `train` and `rl` in turn, `rules` decides what each of them gets, and `record` is learn.json.
"""
