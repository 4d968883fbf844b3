"""Labels, detections and sweeps: one file per format, and a scene simulator."""
