"""A file, as people really save it, to a table."""
