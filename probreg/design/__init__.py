"""From files, tables and a formula to blocks of checked numbers."""
