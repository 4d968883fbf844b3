"""`lidaranchors config`"""

import math
from typing import TYPE_CHECKING, Annotated

import typer

import lidaranchors as la

from .options import CONFIG_HELP, AnchorsOnly, Base, Form, height_by_width
from .output import emit, print_findings, print_table, say

if TYPE_CHECKING:
    from ..config.schema import Config


def config(
    source: Annotated[str | None, typer.Argument(metavar="[CONFIG]", help=CONFIG_HELP)] = None,
    to: Annotated[
        Form | None, typer.Option(case_sensitive=False, help="Print it in this form.")
    ] = None,
    base: Base = None,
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
    if base and not to:
        raise ValueError("--base needs --to")
    shapes = [height_by_width(text, "--map-size") for text in map_size or []]
    if to:
        given = la.load_config(source, map_sizes=shapes) if shapes else source
        emit(la.export_config(given, to, base=base, anchors_only=anchors_only))
        return
    loaded = la.load_config(source, map_sizes=shapes)
    (_explain_centres if loaded.centres else _explain)(loaded, source)
    if findings := la.check_config(source) if not shapes else []:
        say()
        print_findings("Findings", findings)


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
    grid = la.AnchorGrid(config)
    code = grid.coder
    spans = ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in config.range)
    say(f"{name}: {len(grid):,} anchors over {spans} m\n")
    print_table(
        "The head's maps, and their channels",
        ("Map (H x W)", "Cell, m", "Anchors a cell", "Anchors", "Class", "Box", "Direction"),
        (
            (
                "{} x {}".format(*output_map.shape),
                "{:.4g} x {:.4g}".format(*output_map.cell_size),
                str(output_map.anchors_per_cell),
                f"{output_map.rows.stop - output_map.first_row:,}",
                *(
                    str(output_map.anchors_per_cell * width)
                    for width in (len(output_map.classes), code.code_size, code.direction_bins)
                ),
            )
            for output_map in grid.maps
        ),
    )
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
            for owner, entry in zip(config.anchor_set_titles, config.anchor_sets, strict=True)
            if entry.sizes
        ),
        3,
    )
    say(f"classes: {', '.join(config.classes)}")
    say(f"layout: placement {config.placement}, row_order {config.row_order}")
    _say_sections(config, "matching", "coding", "loss", "detection")


def _explain_centres(config: "Config", name: str) -> None:
    grid = la.CenterGrid(config)
    cell = " x ".join(f"{side * config.stride[0]:.4g}" for side in config.voxel_size[:2])
    say(f"{name}: anchor-free, on {grid.shape[0]} x {grid.shape[1]} cells of {cell} m\n")
    rows = [
        (", ".join(config.class_names[k] for k in task), str(len(task)), str(grid.code_size))
        for task in grid.tasks
    ]
    print_table("The head's tasks, and their channels", ("Classes", "Heatmap", "Regression"), rows)
    _say_sections(config, "centres", "loss", "detection")


def _say_sections(config: "Config", *keys: str) -> None:
    for key in keys:
        settings = (
            f"{field} {value}" for field, value in getattr(config, key) if value is not None
        )
        say(f"{key}: {', '.join(settings)}")
