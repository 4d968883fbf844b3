"""PointPillars as the frameworks build it, to run and fine-tune their checkpoints."""
