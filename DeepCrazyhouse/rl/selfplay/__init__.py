"""Self-play: a network plays against itself, and its searches become training targets.

`config` holds the settings. `player` starts one thread for each core, and `parallel_games` is what each thread does:
it plays many games at once, so that their positions fill the network's batches. `game_record` turns a finished game
into a dataset's arrays, and `resignation` decides at which value a game may be given up. `ray_player` spreads the same
work over a cluster. `to_dataset` is the command `selfplay -o DATA`.
"""
