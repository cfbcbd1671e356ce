"""For players: annotating games."""
