"""Text, tables to publish, plots and the report."""
