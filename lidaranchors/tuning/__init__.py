"""Checking anchors against labels, and fitting better ones."""
