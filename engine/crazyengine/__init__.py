"""The playing side of DeepCrazyhouse: rules, encoding, search and the UCI engine. It needs no training framework."""

from crazyengine.errors import InputError

__all__ = ["InputError"]
