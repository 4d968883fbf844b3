"""Anchors over a grid: laying them out, assigning boxes to them, and detecting from them."""
