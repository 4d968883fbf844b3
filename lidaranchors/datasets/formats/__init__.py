"""One module per layout of labels. Each has what `DatasetFormat` describes."""
