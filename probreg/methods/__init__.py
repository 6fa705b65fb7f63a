"""Each way to fit a model: its checks, its numerics, and the labelled result."""
