"""Their labels and results, which have z at the bottom, to ours and back."""

from typing import Any

from mmengine.structures import InstanceData
from torch import Tensor

from ...aliases import Array
from ...boxes.convert import convert_boxes


def labels_of(instances: Any) -> tuple[Array, Array]:
    """Return a frame's boxes and classes. Class -1 stands for one that is not being learnt."""
    boxes, classes = instances.bboxes_3d.tensor, instances.labels_3d.numpy(force=True)
    boxes = convert_boxes(boxes.numpy(force=True).astype(float), source="mmdet3d")
    return boxes[classes >= 0], classes[classes >= 0]


def as_instances(boxes: Tensor, scores: Tensor, classes: Tensor, meta: dict[str, Any]) -> Any:
    theirs = meta["box_type_3d"](convert_boxes(boxes, target="mmdet3d"), box_dim=boxes.shape[1])
    return InstanceData(bboxes_3d=theirs, scores_3d=scores, labels_3d=classes)
