"""Training presets, read by `train --config NAME`."""
