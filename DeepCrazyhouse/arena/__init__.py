"""Measuring strength: matches, Elo, SPRT and puzzles."""
