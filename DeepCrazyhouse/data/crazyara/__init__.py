"""Datasets in the forms that CrazyAra's Python code works with, under CrazyAra's names: arrays and RecordIO files."""
