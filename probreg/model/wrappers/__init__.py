"""What real responses add to a family: extra zeros, censoring, or known errors. A file for each."""
