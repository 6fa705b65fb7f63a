"""CSV, Excel and Parquet files, as people really save them."""
