"""A run's folder. Each of its files is written whole or not at all."""

import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..config.documents import read_document
from ..config.dump import block_yaml, to_yaml
from ..config.load import load_config
from ..config.sections import NUMBER, Count, Positive, Section
from ..config.validation import validated
from ..files import check_is_new, write_text, writing, writing_folder
from .model import AnyModel, checked_model

_DESCRIPTION, _CONFIG, _HELD_OUT = "run.yaml", "config.yaml", "held_out.txt"
_WEIGHTS, _CHECKPOINT, _HISTORY = "weights.safetensors", "checkpoint.safetensors", "history.json"
_REPORT = "report.html"


class Schedule(Section):
    seed: Annotated[int, Field(ge=0, lt=2**63), NUMBER]
    epochs: Count
    batch_size: Annotated[Count, Field(le=1024)]  # in each process
    processes: Count
    learning_rate: Positive
    labels: str  # a digest of the training frames and their labels


class Plan(NamedTuple):
    model: AnyModel
    schedule: Schedule | None  # None for an imported run


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self.report = folder, folder / _REPORT

    @property
    def exists(self) -> bool:
        return (self.folder / _DESCRIPTION).is_file()

    @property
    def is_finished(self) -> bool:
        return (self.folder / _WEIGHTS).is_file()

    def check_is_free(self, overwrite: bool) -> None:
        if self.exists and not overwrite:
            raise ValueError(
                f"{self.folder} holds a run already; choose another output, go on with --resume, "
                "or replace it with --force"
            )
        if not self.exists:
            check_is_new(self.folder)

    def begin(self, plan: Plan, held_out: list[str]) -> None:
        with self._anew() as folder:
            write_text(folder / _HELD_OUT, "".join(f"{name}\n" for name in held_out))
            _describe(folder, plan)

    def write_whole(self, model: AnyModel, weights: dict[str, Tensor]) -> None:
        with self._anew() as folder:
            _describe(folder, Plan(model, None))
            _save(folder / _WEIGHTS, weights, None)

    def _anew(self) -> AbstractContextManager[Path]:
        """Give the folder to write in. Of an earlier run, only its own files are replaced."""
        if not self.exists:
            return writing_folder(self.folder)
        for name in (_WEIGHTS, _CHECKPOINT, _HISTORY, _REPORT, _HELD_OUT):
            (self.folder / name).unlink(missing_ok=True)
        return nullcontext(self.folder)

    def read(self) -> Plan:
        if not self.exists:
            raise ValueError(f"{self.folder}: not a run, as it has no {_DESCRIPTION}")
        path = self.folder / _DESCRIPTION
        if not isinstance(content := read_document(path).content, dict):
            raise ValueError(f"{path}: does not describe a run")
        training, config = content.pop("training", None), load_config(self.folder / _CONFIG)
        model = checked_model(content | {"config": config}, str(path))
        return Plan(model, training and validated(Schedule, training, f"{path}: training"))

    def weights(self) -> dict[str, Tensor]:
        if not self.is_finished:
            raise ValueError(f"{self.folder}: its training has not finished; go on with --resume")
        return _load(self.folder / _WEIGHTS)[0]

    def checkpoint(self) -> tuple[dict[str, Tensor], Any] | None:
        return _load(path) if (path := self.folder / _CHECKPOINT).is_file() else None

    def save_checkpoint(self, tensors: dict[str, Tensor], progress: Any) -> None:
        _save(self.folder / _CHECKPOINT, tensors, progress)

    def save_history(self, history: list[dict[str, Any]]) -> None:
        write_text(self.folder / _HISTORY, json.dumps(history, indent=1) + "\n")

    def finish(self, weights: dict[str, Tensor]) -> None:
        _save(self.folder / _WEIGHTS, weights, None)
        (self.folder / _CHECKPOINT).unlink(missing_ok=True)


def _describe(folder: Path, plan: Plan) -> None:
    content = plan.model.model_dump(mode="json", exclude={"config"})
    content |= {"training": plan.schedule.model_dump()} if plan.schedule else {}
    write_text(folder / _CONFIG, to_yaml(plan.model.config))
    write_text(folder / _DESCRIPTION, block_yaml(content))


def _save(path: Path, tensors: dict[str, Tensor], progress: Any) -> None:
    own = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with writing(path) as scratch:
        scratch.write_bytes(save(own, {"progress": json.dumps(progress)}))


def _load(path: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return tensors, json.loads((file.metadata() or {}).get("progress", "null"))
    except SafetensorError as error:
        raise ValueError(f"{path}: is damaged ({error})") from None
