"""The HTML report on a run or on a dataset.

`writer` finds out what a folder holds, and has `run_page` or `dataset_page` fill a `page.Page`. The report on a run
ends with `network_sections`, which tries the run's best network on games.
"""
