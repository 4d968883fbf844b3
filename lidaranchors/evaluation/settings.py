"""What a caller may choose about an evaluation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..config.schema import Config


class Settings(NamedTuple):
    iou_thresholds: float | Mapping[str, float] | None = None
    region: Any = None
    config: Config | None = None

    def require_defaults(self, protocol: str) -> None:
        """Refuse any choice, for a protocol whose figures are official."""
        if any(choice is not None for choice in self):
            raise ValueError(
                f"{protocol} has its own classes, thresholds and range; those options are for lidar"
            )
