"""Datasets in the forms that CrazyAra's Python code works with, under CrazyAra's names.

`arrays` loads a part as plain arrays, `augmentation` mirrors such arrays for xiangqi, and `rec_converter` writes a
dataset as RecordIO files.
"""
