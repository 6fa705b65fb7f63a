"""From a file to blocks of checked numbers."""
