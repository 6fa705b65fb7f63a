"""One small table, as text, as a frame and as cells."""

import numpy as np
import pandas as pd

CLEAN = "town,x,n\nKöln,1.5,1200\nBonn,-0.25,35\nKöln,,1234567\n"
TABLE = pd.DataFrame(
    {"town": ["Köln", "Bonn", "Köln"], "x": [1.5, -0.25, np.nan], "n": [1200, 35, 1234567]}
)
ROWS = [["town", "x", "n"], ["Köln", 1.5, 1200], ["Bonn", -0.25, 35], ["Köln", None, 1234567]]
