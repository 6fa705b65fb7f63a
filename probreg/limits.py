"""Sizes past which probreg refuses at once, before it allocates anything."""

FORMULA_LENGTH = 20_000
FORMULA_NESTING = 30
# Products that `*`, `:` and `**` may multiply out, before equal terms are merged.
FORMULA_PRODUCTS = 20_000
INTERACTION_FACTORS = 6
DESIGN_COLUMNS = 2_000
RESPONSE_LEVELS = 50
# Columns times a multinomial's predictors. A fit holds several matrices of their square.
COEFFICIENTS = 6_000
# Numbers in any one array: a design matrix (or one Dask partition of it), or rows times draws.
CELLS = 1_000_000_000
CHAINS = 256
DRAWS = 1_000_000
DRAWN_VALUES = 100_000_000
# Numbers that NUTS may gather from a Dask table, since it reads them at every step.
GATHERED_CELLS = 20_000_000
# Group effects outside the largest chain of nested terms. Their part of the factor is dense.
CROSSED_EFFECTS = 6_000
GROUP_SLOPES = 30
# Draws times effects that a posterior keeps; past it, the effects are thinned.
KEPT_EFFECTS = 50_000_000
NODES = 100  # of quadrature
