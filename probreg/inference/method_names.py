"""How each method is named in print."""

METHODS = {
    "ols": "OLS",
    "irls": "IRLS",
    "reml": "REML",
    "firth": "Firth",
    "mle": "MLE",
    "map": "MAP",
    "posterior": "posterior",
    "gradient_descent": "gradient descent",
}
