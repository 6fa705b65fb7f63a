"""Decide whether some direction separates the classes.

Give each success its row of X, and each failure minus its row. The MLE is infinite exactly when a
direction has a positive margin with some of these signed rows, and a negative one with none.
"""
