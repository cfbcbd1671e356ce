"""The calibration of a convolutional network's int8 form."""

import numpy as np

from DeepCrazyhouse.kinds.convolutional.int8 import quantize
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.builder import GraphBuilder


def test_entropy_calibration_clips_an_outlier_that_minmax_keeps():
    builder = GraphBuilder((4, 8, 8))
    features = builder.conv("stem", builder.input, 4, kernel=1)
    model = builder.finish({"policy_out": builder.flatten("flat", features, 4 * 64)})
    planes = np.random.default_rng(0).standard_normal((64, 4, 8, 8), np.float32)
    planes[0, 0, 0, 0] = 50
    minmax = models.arrays(quantize(model, planes, "minmax", excluded=()))
    entropy = models.arrays(quantize(model, planes, "entropy", excluded=()))
    assert entropy["data_scale"] < 0.9 * minmax["data_scale"]
