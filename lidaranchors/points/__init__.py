"""Voxels, and tables of their neighbours."""
