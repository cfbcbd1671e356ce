"""Datasets in the forms that CrazyAra's Python code works with: plain arrays, and RecordIO files."""
