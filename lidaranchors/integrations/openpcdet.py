"""Runs OpenPCDet with no build of its extensions.

Call `install()` before importing `pcdet`, or launch its unmodified programs:

    python -m lidaranchors.integrations.openpcdet train.py --cfg_file ...
    python -m lidaranchors.integrations.openpcdet -m pcdet.datasets.kitti.kitti_dataset ...
"""

import importlib.machinery
import importlib.util
import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

_ROI_POOLING = "pcdet.ops.roiaware_pool3d.roiaware_pool3d_cuda"
_ANCHOR_HEAD = "pcdet.models.dense_heads.anchor_head_template"
_ARGOVERSE = "pcdet.datasets.argo2.argo2_dataset"
_REPLACED = {  # each with the class of `openpcdet_ops` that has its functions
    "pcdet.ops.iou3d_nms.iou3d_nms_cuda": "IouAndNms",
    _ROI_POOLING: "PointsInBoxes",
    "pcdet.datasets.kitti.kitti_object_eval_python.rotate_iou": "Evaluation",
    "pcdet.datasets.once.once_eval.iou_utils": "Evaluation",
}


def install() -> None:
    """Stand in for OpenPCDet's compiled box operations and for its anchor assigner.

    Any other extension is used if it was built. If not, it still imports, and a call into it raises
    `ImportError`. OpenPCDet still uses `np.int` and `np.float`, which the NumPy that we need has
    dropped, so they are put back. Calling `install` again does nothing.
    """
    if any(getattr(finder, "is_lidaranchors", False) for finder in sys.meta_path):
        return
    if early := [name for name in (*_REPLACED, _ANCHOR_HEAD) if name in sys.modules]:
        raise ImportError(f"call install() before importing pcdet; {early[0]} is loaded already")
    vars(np).update(int=int, float=float)
    sys.meta_path.insert(0, _Finder())


class _Finder:
    is_lidaranchors = True

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if not name.startswith("pcdet.") and name != "SharedArray":
            return None
        real = importlib.machinery.PathFinder.find_spec(name, path)
        is_extension = name.endswith(("_cuda", "_ext")) or name == "SharedArray"
        if name in _REPLACED:
            return _spec(name, lambda module: _replace(module, real))
        if name == _ANCHOR_HEAD and real:
            return _spec(name, lambda module: _with_our_assigner(module, real), real.origin)
        if name == "pcdet.version" and not real:  # their setup.py writes it
            return _spec(name, lambda module: setattr(module, "__version__", "0.6.0+unbuilt"))
        if name == _ARGOVERSE and not all(map(importlib.util.find_spec, ("av2", "kornia"))):
            return _spec(name, lambda module: _lacking(module, "the packages av2 and kornia"))
        if is_extension and not real:
            return _spec(name, _lacking)
        return None


class _Loader:
    def __init__(self, fill: Callable[[ModuleType], None]) -> None:
        self.exec_module = fill

    def create_module(self, spec: Any) -> None:
        return None


def _spec(name: str, fill: Callable[[ModuleType], None], origin: str | None = None) -> Any:
    loader: Any = _Loader(fill)
    return importlib.machinery.ModuleSpec(name, loader, origin=origin)


def _lacking(module: ModuleType, need: str = "the real build") -> None:
    def function_named(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)

        def refuse(*_: Any, **__: Any) -> None:
            raise ImportError(
                f"{module.__name__}.{name} needs {need}: lidaranchors stands in only for "
                "OpenPCDet's IoU, NMS, points in boxes and anchor assigner"
            )

        return refuse

    vars(module)["__getattr__"] = function_named


def _replace(module: ModuleType, real: Any) -> None:
    from . import openpcdet_ops

    if real and module.__name__ == _ROI_POOLING:  # its pooling is not ours to do
        built = importlib.util.module_from_spec(real)
        real.loader.exec_module(built)
        vars(module).update(forward=built.forward, backward=built.backward)
    ours = getattr(openpcdet_ops, _REPLACED[module.__name__])
    vars(module).update({name: getattr(ours, name) for name in vars(ours) if name[0] != "_"})
    _lacking(module)


def _with_our_assigner(module: ModuleType, real: Any) -> None:
    from .openpcdet_assigner import take_over

    module.__file__ = real.origin
    real.loader.exec_module(module)
    take_over(module.AnchorHeadTemplate)


def _launch(arguments: list[str]) -> None:
    is_module = arguments[:1] == ["-m"]
    if len(arguments) <= is_module or not (is_module or Path(arguments[0]).is_file()):
        sys.exit(__doc__)
    sys.argv = arguments[is_module:]
    folder = Path.cwd() if is_module else Path(arguments[0]).resolve().parent
    checkouts = [own for own in (folder, folder.parent) if (own / "pcdet").is_dir()]
    sys.path[:0] = map(str, [folder, *checkouts])
    # This stays the main module, so that a spawned loader worker imports it, and installs too.
    if is_module:
        runpy.run_module(arguments[1], run_name="__main__")
    else:
        program = compile(Path(arguments[0]).read_bytes(), arguments[0], "exec")
        exec(program, {"__name__": "__main__", "__file__": arguments[0]})


if __name__ in ("__main__", "__mp_main__"):
    install()
if __name__ == "__main__":
    _launch(sys.argv[1:])
