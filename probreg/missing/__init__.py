"""Multiple imputation. `chains.py` fills a table's gaps, and `pooling.py` joins the fits to it."""
