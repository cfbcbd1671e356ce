"""The playing side of DeepCrazyhouse: rules, encoding and inference. It needs no training framework."""

from crazyengine.errors import InputError

__all__ = ["InputError"]
