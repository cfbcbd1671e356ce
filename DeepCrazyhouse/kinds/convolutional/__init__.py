"""Convolutional networks, which take planes.

`graph` joins one of the `trunks` to the `heads`. The back ends `gluon` and `pytorch` each run that graph with their own
layers, and share the `loss`. `int8` quantizes it. `kind` puts these together.
"""
