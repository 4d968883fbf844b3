"""Waymo's evaluator as a server: it scores the file that it is given, for each line of input.

It needs TensorFlow 2.13 and so NumPy 1, and runs in an environment of its own.
"""

import json
import sys

import numpy as np
from waymo_open_dataset.metrics.ops import py_metrics_ops
from waymo_open_dataset.protos import breakdown_pb2, metrics_pb2

config = metrics_pb2.Config(
    breakdown_generator_ids=[breakdown_pb2.Breakdown.OBJECT_TYPE, breakdown_pb2.Breakdown.RANGE],
    difficulties=[{"levels": [1, 2]}] * 2,
    matcher_type=metrics_pb2.MatcherProto.TYPE_HUNGARIAN,
    iou_thresholds=[0, 0.7, 0.5, 0.5, 0.5],
    box_type="TYPE_3D",
    score_cutoffs=[k * 0.01 for k in range(101)],
)
given = dict(np.load(sys.argv[1]))
for _ in sys.stdin:
    ap, aph, *_ = py_metrics_ops.detection_metrics(**given, config=config.SerializeToString())
    print(json.dumps(np.column_stack([ap, aph]).tolist()), flush=True)
