"""From the text of a formula to its terms, its transforms and the columns that they give."""
