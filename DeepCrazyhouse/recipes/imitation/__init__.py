"""`imitate`: from one player's games to a model that plays like that player.

`job` picks the games and trains on them. `own_moves` replays them, to find the player's openings and to see what the
model would have played. `skill` gives the model the player's strength.
"""
