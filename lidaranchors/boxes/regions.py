"""Polygons in the ground plane, through Shapely."""

from typing import Any

import numpy as np
import shapely

from ..aliases import Array


def as_region(region: Any) -> shapely.Geometry:
    """Return a checked polygon for a Shapely one, its WKT or GeoJSON, or (K, 2) vertices."""
    try:
        if isinstance(region, str):
            is_json = region.lstrip().startswith("{")
            region = shapely.from_geojson(region) if is_json else shapely.from_wkt(region)
        elif not isinstance(region, shapely.Geometry):
            region = shapely.Polygon(np.asarray_chkfinite(region, float))
    except (shapely.errors.ShapelyError, ValueError, TypeError) as error:
        raise ValueError(f"region must be a polygon, its WKT or its vertices: {error}") from None
    if not (region.is_valid and region.area > 0):
        cause = "it has no area" if region.is_valid else shapely.is_valid_reason(region)
        raise ValueError(f"region is not a proper polygon: {cause}")
    return region


def inside_region(region: shapely.Geometry, points: Array) -> Array:
    """Tell which of (N, 2+) points lie in the region or on its border."""
    return shapely.intersects_xy(region, points[:, 0], points[:, 1])
