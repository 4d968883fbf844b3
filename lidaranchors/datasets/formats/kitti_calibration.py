"""KITTI's calibration files, and the size of the images that they are for."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...aliases import Array
from ...files import read_text
from ..camera import calibration_of
from ..dataset import Dataset
from ..description import Description
from ..folders import files_by_id, subfolder, with_progress

_MATRICES = {"p2": (3, 4), "r0_rect": (3, 3), "tr_velo_to_cam": (3, 4)}
_OTHER_SPELLINGS = {"r_rect": "r0_rect", "tr_velo_cam": "tr_velo_to_cam"}
# Width and height on each of KITTI's recording days, by focal length and principal point.
_KITTI_IMAGES = {
    (707, 604, 181): (1224, 370),
    (718, 600, 182): (1238, 374),
    (719, 607, 185): (1241, 376),
    (722, 610, 173): (1242, 375),
}
_UPRIGHT = np.radians(5)  # KITTI's own camera leans by less than a degree


def read_calibrations(
    folder: Path, ids: Sequence[str], description: Description
) -> dict[str, Array]:
    """Return a dataset's calibration and image sizes, from a file for each frame or one for all."""
    files = dict.fromkeys(ids, str(folder)) if folder.is_file() else files_by_id(folder, [".txt"])
    if missing := [frame_id for frame_id in ids if frame_id not in files]:
        raise ValueError(f"{folder / missing[0]}.txt: the calibration of this frame is missing")
    indices: dict[str, int] = {}  # by text: a recording day shares one calibration
    firsts: list[str] = []
    codes = []
    for frame_id in with_progress(ids, "Reading calibration"):
        codes.append(indices.setdefault(read_text(files[frame_id]), len(indices)))
        if len(indices) > len(firsts):
            firsts.append(frame_id)
    parsed = [_parse(text, files[name]) for text, name in zip(indices, firsts, strict=True)]
    camera_from_lidar, projections = np.array(parsed).reshape(-1, 2, 4, 4).swapaxes(0, 1)
    _check_upright(camera_from_lidar, [files[name] for name in firsts], description)

    images = files_by_id(subfolder(folder.parent, "image_2"), [".png", ".jpg", ".jpeg"])
    sizes = [
        _image_size(projection, images.get(name), description)
        for projection, name in zip(projections, firsts, strict=True)
    ]
    return {
        "camera_from_lidar": camera_from_lidar[codes],
        "image_from_camera": projections[codes, :3],
        "image_sizes": np.array(sizes).reshape(-1, 2)[codes],
    }


def _parse(text: str, path: str) -> Array:
    """Return (2, 4, 4): LiDAR to rectified camera, then the projection P2."""
    found = {}
    for number, line in enumerate(text.splitlines(), 1):
        # With spaces, tabs or semicolons between numbers, a comma inside one is a decimal mark.
        if re.search(r"\d[ \t;]+[-+\d]", line):
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        name, *fields = re.split(r'[\s:;,"]+', line.strip(' \t;,"'))
        key = _OTHER_SPELLINGS.get(name.lower(), name.lower())
        if key in _MATRICES:
            rows, columns = _MATRICES[key]
            found[key] = matrix = np.eye(4)
            try:
                matrix[:rows, :columns] = np.array(fields, float).reshape(rows, columns)
                if not (np.abs(matrix) < 1e9).all():
                    raise ValueError
            except ValueError:
                problem = f"{name} needs {rows * columns} numbers"
                raise ValueError(f"{path}, line {number}: {problem}") from None
    if missing := [key for key in _MATRICES if key not in found]:
        raise ValueError(f"{path}: the calibration has no {missing[0].capitalize()} line")
    return np.stack([found["r0_rect"] @ found["tr_velo_to_cam"], found["p2"]])


def camera_tilts(camera_from_lidar: Array) -> Array:
    """Return the angle between each camera's up and the LiDAR's, from 0 to pi."""
    down = camera_from_lidar[:, 1, :3]
    return np.arctan2(np.hypot(down[:, 0], down[:, 1]), -down[:, 2])


def _check_upright(camera_from_lidar: Array, paths: list[str], description: Description) -> None:
    """A label stands upright in the camera's frame, and a box in the LiDAR's."""
    turns, tilts = camera_from_lidar[:, :3, :3], camera_tilts(camera_from_lidar)
    is_skewed = np.abs(turns @ turns.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2), initial=0) > 0.05
    is_bent, is_lying = is_skewed | (np.linalg.det(turns) < 0), np.abs(np.cos(tilts)) < 0.5**0.5
    for is_unfit, problem in (
        (is_bent, "R0_rect and Tr_velo_to_cam make no rotation"),
        (is_lying, "the camera is not upright against the LiDAR, so no label would be"),
    ):
        if is_unfit.any():
            raise ValueError(
                f"{paths[is_unfit.argmax()]}: {problem}. If this calibration is a placeholder, and "
                f"the labels are in the LiDAR frame, {description.advice(box_frame='lidar')}"
            )
    if tilts.max(initial=0) > _UPRIGHT:
        warnings.warn(
            f"{paths[tilts.argmax()]}: the camera is tilted by {np.degrees(tilts.max()):.0f} "
            "degrees against the LiDAR. The boxes keep their centres and headings, and are set "
            "upright in the LiDAR frame.",
            stacklevel=2,
        )


def _image_size(projection: Array, image: str | None, description: Description) -> tuple[int, int]:
    if declared := description.declared.image_size:
        return declared.width, declared.height
    focal, across, down = (round(projection[index]) for index in ((0, 0), (0, 2), (1, 2)))
    if image is not None:
        from PIL import Image

        # People who have no camera put empty or tiny files there, as the frameworks ask for some.
        with contextlib.suppress(OSError), Image.open(image) as picture:
            if picture.width > across and picture.height > down:
                return picture.size
    return _KITTI_IMAGES.get((focal, across, down), (-1, -1))


def nominal(count: int) -> dict[str, Array]:
    """Return for so many frames a camera like KITTI's, at the sensor and looking along x."""
    turn = [[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]]
    projection = [[722, 0, 610, 0], [0, 722, 173, 0], [0, 0, 1, 0]]
    return {
        "camera_from_lidar": np.tile(turn, (count, 1, 1)),
        "image_from_camera": np.tile(projection, (count, 1, 1)),
        "image_sizes": np.tile(_KITTI_IMAGES[722, 610, 173], (count, 1)),
    }


def documents(dataset: Dataset) -> Iterator[str]:
    """Yield each frame's file. The frameworks find a matrix by the number of its line."""
    for camera_from_lidar, projection in zip(*calibration_of(dataset), strict=True):
        matrices = dict.fromkeys(("P0", "P1", "P2", "P3"), projection)
        matrices |= {"R0_rect": np.eye(3), "Tr_velo_to_cam": camera_from_lidar[:3]}
        matrices |= {"Tr_imu_to_velo": np.eye(3, 4)}
        rows = {key: " ".join(map(repr, own.ravel().tolist())) for key, own in matrices.items()}
        yield "".join(f"{key}: {numbers}\n" for key, numbers in rows.items())
