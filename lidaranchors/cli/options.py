"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer

CONFIG_HELP = "A preset's name, or a file of ours, OpenPCDet's or MMDetection3D's."


class Form(StrEnum):
    yaml = "yaml"
    json = "json"
    openpcdet = "openpcdet"
    mmdet3d = "mmdet3d"


AnchorsOnly = Annotated[
    bool,
    typer.Option("--anchors-only", help="Let the framework keep its own matching and NMS rules."),
]
