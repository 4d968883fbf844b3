"""Scoring detections against labels. One file per protocol."""
