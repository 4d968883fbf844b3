"""One module per layout of labels. Each has what `read.py` asks of a format."""
