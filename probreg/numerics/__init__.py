"""Plain arrays: blocks of rows, QR, Newton's method, the sparse factor and the like."""
