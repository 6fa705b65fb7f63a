"""From a table and a formula to blocks of checked numbers."""
