"""Monte Carlo tree search: one implementation for play, matches and self-play."""
