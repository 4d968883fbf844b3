"""Both frameworks' loss settings, to our `loss` section and back.

A loss that we lack does not stop a config from loading, as anchors and detection need none. It is
named in `unsupported`, and refused when a head is built.
"""

import functools
from collections.abc import Callable
from typing import Any

from .foreign import Settings
from .schema import Config
from .sections import ANCHOR_BOX_LOSS, CENTRE_BOX_LOSS, Loss, Positive, Share, Weight

Fields = dict[str, Any]


def _or_unsupported(translate: Callable[..., Fields]) -> Callable[..., Fields]:
    @functools.wraps(translate)
    def guarded(head: Settings, *others: Any) -> Fields:
        try:
            return translate(head, *others)
        except ValueError as error:
            return {"unsupported": str(error).removeprefix(f"{head.source}: ")}

    return guarded


def _simplest(fields: Fields, usual: tuple[float, str]) -> Fields:
    """Leave out what changes nothing, so that equal losses have equal sections."""
    if set(fields["code_weights"] or [1]) == {1}:
        fields["code_weights"] = None
    if fields["code_weights"] is None or fields["box"] == "l1":
        fields.pop("code_weights_scale", None)
    for key, value in zip(("box_weight", "box"), usual, strict=True):
        fields[key] = None if fields[key] == value else fields[key]
    return fields


def _yaw_error(takes_sine: bool, coding: Fields) -> str | None:
    bins = coding["direction_bins"]
    is_usual = coding.get("yaw") != "sincos" and bins > 0 and bins % 2 == 0
    return None if takes_sine == is_usual else "sine" if takes_sine else "plain"


@_or_unsupported
def from_openpcdet(head: Settings, coding: Fields, is_multi: bool) -> Fields:
    section = head.section("LOSS_CONFIG", optional=True)
    weights = section.section("LOSS_WEIGHTS", optional=True)
    kinds = {"WeightedSmoothL1Loss": "smooth_l1", "WeightedL1Loss": "l1"}
    fields = {
        "class_weight": weights.get("cls_weight", Weight, 1.0),
        "box_weight": weights.get("loc_weight", Weight, 2.0),
        "direction_weight": weights.get("dir_weight", Weight, 0.2),
        "box": section.choice("REG_LOSS_TYPE", kinds, "WeightedSmoothL1Loss"),
        "code_weights": weights.get("code_weights", list[Weight], None),
        "code_weights_scale": "error",
        "yaw_error": _yaw_error(not is_multi or coding["direction_bins"] > 0, coding),
        "divide_by": "frame",
    }
    if is_multi and "pos_cls_weight" in weights:
        fields["positive_weight"] = weights.get("pos_cls_weight", Weight)
        fields["negative_weight"] = weights.get("neg_cls_weight", Weight)
    weights.finish("pos_cls_weight", "neg_cls_weight")  # the single head never reads them
    section.finish()
    return _simplest(fields, ANCHOR_BOX_LOSS)


@_or_unsupported
def from_openpcdet_centres(head: Settings, has_iou_branch: bool) -> Fields:
    if has_iou_branch or head.get("IOU_REG_LOSS", bool, False):
        head.refuse("SEPARATE_HEAD_CFG", "has an iou branch or IOU_REG_LOSS, whose losses we lack")
    section = head.section("LOSS_CONFIG", optional=True)
    weights = section.section("LOSS_WEIGHTS", optional=True)
    fields = {
        "class_weight": weights.get("cls_weight", Weight, 1.0),
        "box_weight": weights.get("loc_weight", Weight, 0.25),
        "box": "l1",
        "code_weights": weights.get("code_weights", list[Weight], None),
    }
    weights.finish()
    section.finish()
    return _simplest(fields, CENTRE_BOX_LOSS)


def _mmdet3d_loss(head: Settings, key: str, default: Fields, *kinds: str) -> tuple[Settings, str]:
    section = head.section(key, default=default)
    kind = section.choice("type", kinds)
    section.choice("reduction", ["mean"], "mean")
    return section, kind


def _mmdet3d_box(head: Settings, default: Fields) -> Fields:
    box, kind = _mmdet3d_loss(head, "loss_bbox", default, "SmoothL1Loss", "L1Loss")
    fields = {"box_weight": box.get("loss_weight", Weight, 1.0), "box": "l1"}
    if kind == "SmoothL1Loss":
        fields |= {"box": "smooth_l1", "beta": box.get("beta", Positive, 1.0)}
    box.finish()
    return fields


@_or_unsupported
def from_mmdet3d(head: Settings, train: Settings, coding: Fields) -> Fields:
    scores, _ = _mmdet3d_loss(head, "loss_cls", {"type": "CrossEntropyLoss"}, "FocalLoss")
    turns = {"type": "CrossEntropyLoss", "loss_weight": 0.2}
    direction, _ = _mmdet3d_loss(head, "loss_dir", turns, "CrossEntropyLoss")
    direction.choice("use_sigmoid", [False], False)
    scores.choice("activated", [False], False)
    fields = {
        "class_weight": scores.get("loss_weight", Weight, 1.0),
        "focal_alpha": scores.get("alpha", Share, 0.25),
        "focal_gamma": scores.get("gamma", Weight, 2.0),
        "direction_weight": direction.get("loss_weight", Weight, 1.0),
        "code_weights": train.get("code_weight", list[Weight], None),
        "yaw_error": _yaw_error(head.get("diff_rad_by_sin", bool, True), coding),
        **_mmdet3d_box(head, {"type": "SmoothL1Loss", "beta": 1 / 9, "loss_weight": 2.0}),
    }
    scores.finish("use_sigmoid")
    direction.finish()
    return _simplest(fields, ANCHOR_BOX_LOSS)


@_or_unsupported
def from_mmdet3d_centres(head: Settings, train: Settings) -> Fields:
    scores, _ = _mmdet3d_loss(head, "loss_cls", {"type": "GaussianFocalLoss"}, "GaussianFocalLoss")
    scores.choice("gamma", [4], 4)  # its name for the power of the peak; ours is its `alpha`
    fields = {
        "class_weight": scores.get("loss_weight", Weight, 1.0),
        "focal_gamma": scores.get("alpha", Weight, 2.0),
        "positive_weight": scores.get("pos_weight", Weight, 1.0),
        "negative_weight": scores.get("neg_weight", Weight, 1.0),
        "code_weights": train.get("code_weights", list[Weight], None),
        "box_count_offset": 1e-4,
        **_mmdet3d_box(head, {"type": "L1Loss", "reduction": "none"}),
    }
    scores.finish()
    return _simplest(fields, CENTRE_BOX_LOSS)


def spelt_out(config: Config) -> Loss:
    """Return an anchor head's loss with the usual values filled in."""
    loss, code = config.loss, config.coding
    size = 7 + (code.yaw == "sincos") + (code.extra_columns or 0)
    is_weighted_smoothly = set(loss.code_weights or [1]) != {1} and loss.box != "l1"
    usual_yaw = "plain" if _yaw_error(False, dict(code)) is None else "sine"
    filled = {
        "box_weight": ANCHOR_BOX_LOSS[0] if loss.box_weight is None else loss.box_weight,
        "box": loss.box or ANCHOR_BOX_LOSS[1],
        "code_weights": loss.code_weights or (1.0,) * size,
        "code_weights_scale": loss.code_weights_scale if is_weighted_smoothly else "loss",
        "yaw_error": loss.yaw_error or usual_yaw,
    }
    return loss.model_copy(update=filled)


def to_openpcdet(config: Config) -> Fields:
    """Return the head's `LOSS_CONFIG`."""
    loss = spelt_out(config)
    weights = {
        "cls_weight": loss.class_weight,
        "loc_weight": loss.box_weight,
        "dir_weight": loss.direction_weight,
        "code_weights": list(loss.code_weights or ()),
    }
    if (loss.positive_weight, loss.negative_weight) != (1, 1):
        weights |= {"pos_cls_weight": loss.positive_weight, "neg_cls_weight": loss.negative_weight}
    kind = "WeightedL1Loss" if loss.box == "l1" else "WeightedSmoothL1Loss"
    return {"REG_LOSS_TYPE": kind, "LOSS_WEIGHTS": weights}


def to_mmdet3d(config: Config) -> tuple[Fields, Fields]:
    """Return keys of the head, and of `train_cfg`."""
    loss = spelt_out(config)
    box = (
        {"type": "mmdet.L1Loss"}
        if loss.box == "l1"
        else {"type": "mmdet.SmoothL1Loss", "beta": loss.beta}
    )
    focal = {"use_sigmoid": True, "gamma": loss.focal_gamma, "alpha": loss.focal_alpha}
    head = {
        "diff_rad_by_sin": loss.yaw_error == "sine",
        "loss_cls": {"type": "mmdet.FocalLoss", **focal, "loss_weight": loss.class_weight},
        "loss_bbox": {**box, "loss_weight": loss.box_weight},
        "loss_dir": {"type": "mmdet.CrossEntropyLoss", "loss_weight": loss.direction_weight},
    }
    return head, {"code_weight": list(loss.code_weights or ())}
