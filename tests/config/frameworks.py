"""The presets that mirror a framework's own file."""

FILES = {
    "openpcdet-kitti-pointpillars": "openpcdet/cfgs/kitti_models/pointpillar.yaml",
    "openpcdet-kitti-second": "openpcdet/cfgs/kitti_models/second.yaml",
    "openpcdet-waymo-pointpillars": "openpcdet/cfgs/waymo_models/pointpillar_1x.yaml",
    "openpcdet-nuscenes-pointpillars": "openpcdet/cfgs/nuscenes_models/cbgs_pp_multihead.yaml",
    **{
        f"mmdet3d-{name}": f"mmdet3d/mmdet3d-{name}.json"
        for name in (
            "kitti-pointpillars",
            "kitti-second",
            "waymo-pointpillars",
            "nuscenes-pointpillars",
        )
    },
}
