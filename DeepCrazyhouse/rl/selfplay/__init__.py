"""Self-play: a network plays against itself, and its searches become training targets."""
