"""A detector that computes only where there are points: training, running and export."""
