"""Adapters that put our parts into MMDetection3D and OpenPCDet."""
