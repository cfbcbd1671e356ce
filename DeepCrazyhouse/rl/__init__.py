"""Reinforcement learning: self-play, training on its games, and promotion."""
