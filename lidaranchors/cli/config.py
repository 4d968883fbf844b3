"""`lidaranchors config`"""

import math
import re
from typing import TYPE_CHECKING, Annotated

import typer

import lidaranchors as la

from .options import CONFIG_HELP, AnchorsOnly, Form
from .output import emit, print_table, say

if TYPE_CHECKING:
    from ..config.schema import Config


def config(
    source: Annotated[str | None, typer.Argument(metavar="[CONFIG]", help=CONFIG_HELP)] = None,
    to: Annotated[
        Form | None, typer.Option(case_sensitive=False, help="Print it in this form.")
    ] = None,
    anchors_only: AnchorsOnly = False,
    map_size: Annotated[
        list[str] | None, typer.Option(metavar="HxW", help="The head's map, once for each level.")
    ] = None,
) -> None:
    """List the presets; or check, explain or export one config."""
    if source is None:
        if to:
            raise ValueError("--to needs a config to export")
        _list_presets()
        return
    loaded = la.load_config(source, map_sizes=[_parse_size(text) for text in map_size or []])
    if to:
        emit(la.export_config(loaded, to, anchors_only=anchors_only))
    else:
        _explain(loaded, source)


def _parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX,](\d+)", text)):
        raise ValueError(f"--map-size must look like 248x216, not {text!r}")
    return int(match[1]), int(match[2])


def _list_presets() -> None:
    from ..config.load import presets

    rows = []
    for name in presets():
        preset = la.load_config(name)
        names = preset.class_names
        maps = ", ".join(f"{h} x {w}" for h, w in preset.map_shapes)
        rows.append((name, ", ".join(names) if len(names) < 4 else f"{len(names)} classes", maps))
    print_table("Presets", ("Name", "Classes", "Maps (H x W)"), rows, 3)


def _explain(config: "Config", name: str) -> None:
    grid, code = la.AnchorGrid(config), config.coding
    spans = ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in config.range)
    say(f"{name}: {len(grid):,} anchors over {spans} m\n")
    print_table(
        "The head's maps, and their channels",
        ("Map (H x W)", "Cell, m", "Anchors a cell", "Anchors", "Class", "Box", "Direction"),
        (
            (
                "{} x {}".format(*place.shape),
                "{:.4g} x {:.4g}".format(*place.cell_size),
                str(place.anchors_per_cell),
                f"{place.rows.stop - place.first_row:,}",
                *(
                    str(place.anchors_per_cell * width)
                    for width in (len(place.classes), code.code_size, code.direction_bins)
                ),
            )
            for place in grid.maps
        ),
    )
    owners = config.class_names + ["(shared)"] * len(config.shared_anchors)
    print_table(
        "Anchors",
        ("Class", "Size (l x w x h), m", "Yaws, degrees", "Bottom z", "Positive", "Negative"),
        (
            (
                owner,
                "\n".join("{:.4g} x {:.4g} x {:.4g}".format(*size) for size in entry.all_sizes()),
                ", ".join(f"{math.degrees(yaw):.4g}" for yaw in entry.yaws),
                ", ".join(f"{z:g}" for z in entry.bottom_z or ()),
                f"{entry.positive_iou:g}",
                f"{entry.negative_iou:g}",
            )
            for owner, entry in zip(owners, config.anchor_sets, strict=True)
            if entry.sizes
        ),
        3,
    )
    say(f"classes: {', '.join(config.classes)}")
    say(f"layout: placement {config.placement}, row_order {config.row_order}")
    for key in ("matching", "coding", "detection"):
        settings = (
            f"{field} {value}" for field, value in getattr(config, key) if value is not None
        )
        say(f"{key}: {', '.join(settings)}")
