"""CenterPoint configs in the frameworks' own terms."""

WAYMO_RANGE = [-75.2, -75.2, -2, 75.2, 75.2, 4]
NUSCENES_RANGE, VOXEL = [-51.2, -51.2, -5.0, 51.2, 51.2, 3.0], [0.1, 0.1, 0.2]
TASKS = [
    ["car"],
    ["truck", "construction_vehicle"],
    ["bus", "trailer"],
    ["barrier"],
    ["motorcycle", "bicycle"],
    ["pedestrian", "traffic_cone"],
]


def openpcdet():
    names = ["Vehicle", "Pedestrian", "Cyclist"]
    nms = {
        "NMS_TYPE": "nms_gpu",
        "NMS_THRESH": 0.7,
        "NMS_PRE_MAXSIZE": 4096,
        "NMS_POST_MAXSIZE": 500,
    }
    head = {
        "NAME": "CenterHead",
        "CLASS_NAMES_EACH_HEAD": [names],
        "SEPARATE_HEAD_CFG": {"HEAD_ORDER": ["center", "center_z", "dim", "rot"]},
        "TARGET_ASSIGNER_CONFIG": {
            "FEATURE_MAP_STRIDE": 8,
            "NUM_MAX_OBJS": 500,
            "GAUSSIAN_OVERLAP": 0.1,
            "MIN_RADIUS": 2,
        },
        "LOSS_CONFIG": {
            "LOSS_WEIGHTS": {"cls_weight": 1, "loc_weight": 2, "code_weights": [1] * 8}
        },
        "POST_PROCESSING": {
            "SCORE_THRESH": 0.1,
            "POST_CENTER_LIMIT_RANGE": WAYMO_RANGE,
            "MAX_OBJ_PER_SAMPLE": 500,
            "NMS_CONFIG": nms,
        },
    }
    data = {"POINT_CLOUD_RANGE": WAYMO_RANGE, "DATA_PROCESSOR": [{"VOXEL_SIZE": [0.1, 0.1, 0.15]}]}
    return {"CLASS_NAMES": names, "DATA_CONFIG": data, "MODEL": {"DENSE_HEAD": head}}


def mmdet3d(nms_type="rotate"):
    limits, scale = (
        [-61.2, -61.2, -10.0, 61.2, 61.2, 10.0],
        {"out_size_factor": 8, "voxel_size": VOXEL},
    )
    coder = {
        "type": "CenterPointBBoxCoder",
        "pc_range": NUSCENES_RANGE[:2],
        "post_center_range": limits,
    }
    head = {
        "type": "CenterHead",
        "in_channels": 8,
        "separate_head": {"type": "SeparateHead"},
        "tasks": [{"num_class": len(task), "class_names": task} for task in TASKS],
        "common_heads": {
            "reg": (2, 2),
            "height": (1, 2),
            "dim": (3, 2),
            "rot": (2, 2),
            "vel": (2, 2),
        },
        "loss_bbox": {"type": "mmdet.L1Loss", "loss_weight": 0.25},
        "bbox_coder": coder | scale | {"max_num": 500, "score_threshold": 0.1, "code_size": 9},
    }
    train = {
        "point_cloud_range": NUSCENES_RANGE,
        "grid_size": [1024, 1024, 40],
        "dense_reg": 1,
        **scale,
    }
    train |= {"gaussian_overlap": 0.1, "max_objs": 500, "min_radius": 2}
    train["code_weights"] = [1] * 8 + [0.2] * 2
    test = {
        "post_center_limit_range": limits,
        "min_radius": [4, 12, 10, 1, 0.85, 0.175],
        "score_threshold": 0.1,
    }
    test |= {"nms_type": nms_type, "pre_max_size": 1000, "post_max_size": 83, "nms_thr": 0.2}
    voxels = {"voxel_layer": {"point_cloud_range": NUSCENES_RANGE, "voxel_size": VOXEL}}
    parts = {"data_preprocessor": voxels, "pts_bbox_head": head}
    return {"model": parts | {"train_cfg": {"pts": train}, "test_cfg": {"pts": test}}}
