"""From a framework's PointPillars checkpoint to a run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..aliases import Pathish
from ..anchors.grid import AnchorGrid
from ..config.load import ConfigSource, load_config, read_foreign
from ..config.validation import validated
from ..files import require
from .pillars.model import PillarModel, Pillars
from .running import Detector


def import_checkpoint(
    checkpoint: Pathish, config: ConfigSource, output: Pathish = "run", *, overwrite: bool = False
) -> Detector:
    """Turn a PointPillars checkpoint of OpenPCDet or MMDetection3D into a run, and return it.

    Neither framework is needed, and no code from the checkpoint is run.

    Parameters
    ----------
    checkpoint : path
        Its `.pth` file.
    config : path or mapping
        The framework's own config of that model.
    output : path
        The run's folder.
    overwrite : bool
        Replace a run that is there.

    Returns
    -------
    Detector
        Its sweeps must have the columns and the scale that it was trained on.

    Examples
    --------
    >>> import_checkpoint("model.pth", "config.yaml", "run").config.class_names
    ['Car', 'Pedestrian', 'Cyclist']
    """
    for module in ("torch", "safetensors"):
        require(module, "train", "Importing a checkpoint")
    from .pillars import frameworks
    from .pillars.checkpoints import Checkpoint
    from .runs import Run

    (run := Run(Path(output))).check_is_free(overwrite)
    if (foreign := read_foreign(config)) is None:
        raise ValueError("give the framework's own config: a preset or one of ours has no network")
    settings = load_config(config)
    if settings.centres:
        raise ValueError(f"{foreign.source} has a centre head; only PointPillars can be imported")
    if settings.augmentation.unsupported:  # fine-tuning then uses ours
        settings = settings.replace(augmentation=None)
    weights = Checkpoint(Path(checkpoint))
    translate = getattr(frameworks, f"from_{foreign.framework}")
    fields = translate(foreign.root, AnchorGrid(settings), weights)
    weights.finish()
    bare = validated(Pillars, fields | {"columns": 3}, str(checkpoint))
    columns = 3 + weights.taken["encoder.0.0.weight"].shape[1] - bare.feature_count
    pillars = validated(Pillars, fields | {"columns": columns}, str(checkpoint))
    model = PillarModel(config=settings, pillars=pillars)
    run.write_whole(model, _tried_out(model, weights).state_dict())
    return Detector.load(output, device="cpu")


def _tried_out(model: PillarModel, weights: Any) -> Any:
    """Return the network with the weights, once it has given maps that fit the anchors."""
    from .torch_engine import TorchEngine, load_weights, seeded_network

    network, span = seeded_network(model).eval(), model.config.range
    counters = {name: own for name, own in network.state_dict().items() if own.ndim == 0}
    middle = [sum(own) / 2 for own in (span.x, span.y, span.z)] + [0] * (model.columns - 3)
    try:
        load_weights(network, counters | weights.taken)
        Detector(model, TorchEngine(network))([middle])
    except (ValueError, RuntimeError) as error:
        raise weights.mismatch(f"{error!s:.300}") from None
    return network
