"""One module per point cloud format, each with a `read(path)`."""
