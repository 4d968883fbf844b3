"""Our augmentation as a step of their pipeline."""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from ...augment.augmenter import Augmenter
from ...boxes.convert import convert_boxes
from ...config.foreign import spans_of
from ...config.schema import Config
from ...config.validation import validated
from ...datasets.read import read_dataset

_NAME = "FastAugmentation"


@TRANSFORMS.register_module()
class FastAugmentation(BaseTransform):
    """Pastes, flips, turns, scales, crops and shuffles, with no database files.

    It follows `LoadAnnotations3D`. `classes` are in the order of the labels. Objects to paste are
    cut from `dataset`, which is anything that `read_dataset` takes, such as the training infos.
    `paste` has the count to reach for each class, and `augmentation` is a config's section of
    that name. Pasted points have their first `columns` from the dataset and 0 in the others, as
    the time lag of several sweeps needs; by default they have all.
    """

    def __init__(
        self,
        classes: list[str],
        point_cloud_range: list[float],
        dataset: str | None = None,
        split: str | None = None,
        paste: dict[str, int] | None = None,
        augmentation: dict[str, Any] | None = None,
        columns: int | None = None,
    ) -> None:
        if spare := set(paste or ()) - set(classes):
            raise ValueError(f"{_NAME}: paste names {sorted(spare)}, which are not among classes")
        if paste and dataset is None:
            raise ValueError(f"{_NAME}: paste needs a dataset to cut objects from")
        spans = spans_of(point_cloud_range)
        fields = {
            "format": 1,
            "range": spans,
            "voxel_size": [high - low for low, high in spans.values()],
            "classes": {name: paste and {"paste": paste.get(name, 0)} for name in classes},
            "centres": {},  # so that the classes need no anchors
            "augmentation": augmentation,
        }
        labels = None if dataset is None else read_dataset(dataset, split)
        self._pastes_all_columns = labels is not None and columns is None
        self._augment = Augmenter(validated(Config, fields, _NAME), labels, pasted_columns=columns)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        theirs, cloud = results["gt_bboxes_3d"], results["points"]
        if self._pastes_all_columns and "lidar_sweeps" in results and cloud.points_dim > 4:
            raise ValueError(
                f"{_NAME}: a pipeline with several sweeps may have put a time lag in place of a "
                f"column. If it has, give columns=4; if not, columns={cloud.points_dim}"
            )
        # Their runner seeds NumPy's global generator in each worker.
        rng = np.random.default_rng(np.random.randint(2**31, size=4))  # noqa: NPY002
        boxes = convert_boxes(theirs.tensor.numpy(), source="mmdet3d")
        points, boxes, classes = self._augment(
            cloud.tensor.numpy(), boxes, results["gt_labels_3d"], rng
        )
        results["points"] = cloud.new_point(torch.from_numpy(points))
        results["gt_bboxes_3d"] = theirs.new_box(convert_boxes(boxes, target="mmdet3d"))
        results["gt_labels_3d"] = classes
        return results
