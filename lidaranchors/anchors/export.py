"""A config in each of its forms. The JSON one spells the grid out for other runtimes."""

from __future__ import annotations

import json
from typing import Any

from ..config.dump import to_yaml
from ..config.export import to_block, to_whole
from ..config.load import ConfigSource, load_config, read_foreign
from .grid import AnchorGrid

FORMS = ("yaml", "json", "openpcdet", "mmdet3d")


def export_config(
    config: ConfigSource,
    to: str = "yaml",
    *,
    base: ConfigSource | None = None,
    anchors_only: bool = False,
) -> str:
    """Return a config as text, which `load_config` reads back to the same anchors.

    Parameters
    ----------
    config : Config, preset name, path or mapping
        Anything that `load_config` takes.
    to : str
        Our "yaml", "json", or "openpcdet" or "mmdet3d".
    base : path or mapping, optional
        Your own config of that framework; by default `config`, if it is one. The result is then
        that config, whole, with all that depends on the grid and the classes brought in line. With
        no base it is a block to paste.
    anchors_only : bool
        Let rules of matching and detection that the framework lacks become comments.

    Returns
    -------
    str
        YAML, JSON or Python.

    Raises
    ------
    ValueError
        For what the framework cannot express.

    Examples
    --------
    >>> print(export_config("kitti").splitlines()[0])
    format: 1
    """
    if to not in FORMS:
        raise ValueError(f"to must be one of {', '.join(FORMS)}, not {to!r}")
    foreign = read_foreign(config if base is None else base)
    if foreign and foreign.framework == to:
        return to_whole(None if base is None else load_config(config), foreign, anchors_only)
    if base is not None:
        raise ValueError(f"a base must be a config of the framework to export to, here {to}")
    config = load_config(config)
    if to == "json":
        fields = config.model_dump(mode="json")
        fields |= {} if config.centres else {"derived": _spelt_out(AnchorGrid(config))}
        return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
    return to_yaml(config) if to == "yaml" else to_block(config, to, anchors_only)


def _spelt_out(grid: AnchorGrid) -> dict[str, Any]:
    maps = []
    for output_map, block in zip(grid.maps, grid.layout.blocks, strict=True):
        priors = grid.layout.priors[block["first_prior"] :][: output_map.anchors_per_cell]
        maps.append(
            {
                "height": output_map.shape[0],
                "width": output_map.shape[1],
                "first_row": output_map.first_row,
                "origin": [priors["x0"][0], priors["y0"][0]],
                "step": output_map.cell_size,
                "anchors": priors[["z", "length", "width", "height", "yaw"]].tolist(),
                "score_classes": output_map.classes,
            }
        )
    config = grid.config
    sizes = {"anchor_count": len(grid), "code_size": grid.coder.code_size}
    return {"class_names": config.class_names, **sizes, "maps": maps}
