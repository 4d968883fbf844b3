"""Runs an exported model in onnxruntime.

Where a model has two stages, the file's one graph holds them side by side.
A call feeds one, and a blank to the other.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from ..aliases import Array
from ..kernels.threads import get_num_threads
from .cells import Tables
from .model import AnyModel, checked_model

METADATA_KEY = "lidaranchors"
CLOSEUP_INPUTS, CLOSEUP_OUTPUT = ("near", "whole", "classes"), "corrections"
_TYPES = {"tensor(float)": np.float32, "tensor(int32)": np.int32, "tensor(int64)": np.int64}


class OnnxEngine:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._blank = {
            own.name: np.zeros(
                [n if isinstance(n, int) else 1 for n in own.shape], _TYPES[own.type]
            )
            for own in session.get_inputs()
        }
        self._outputs = [own.name for own in session.get_outputs() if own.name != CLOSEUP_OUTPUT]

    def propose(self, tables: Tables) -> list[Array]:
        return self._session.run(
            self._outputs, {k: tables.get(k, v) for k, v in self._blank.items()}
        )

    def refine(self, near: Array, whole: Array, classes: Array) -> Array:
        given = dict(zip(CLOSEUP_INPUTS, (near, whole, classes), strict=True))
        return self._session.run([CLOSEUP_OUTPUT], self._blank | given)[0]


def load_exported(path: Path) -> tuple[AnyModel, OnnxEngine]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = get_num_threads(), 4
    try:  # from bytes, so that the file can name no others to read
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base
        raise ValueError(
            f"{path}: neither a run's folder nor a sound ONNX file ({error!s:.200})"
        ) from None
    try:
        description = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
    except (KeyError, ValueError):
        raise ValueError(f"{path}: an ONNX file, but not from `lidaranchors export`") from None
    return checked_model(description, str(path)), OnnxEngine(session)
