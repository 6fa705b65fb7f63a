"""The names and dimensions that the PyMC model and a posterior's draws share."""

from probreg.layout import Layout, Parameter

GLOBAL, SLAB, LOCAL = "horseshoe_global", "horseshoe_slab", "horseshoe_local"


def free_name(parameter: Parameter) -> str:
    """What takes the intercept's place is sampled at the columns' means, like theta."""
    return f"theta_{parameter.name}" if parameter.is_intercept else parameter.name


def coordinates(layout: Layout) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The labels along each dimension but the rows, and the dimensions of each variable."""
    coords, dims = {"term": layout.names[layout.coef]}, {"coef": ["term"], "y": ["row"]}
    for parameter in layout.others:
        if parameter.labels is not None:
            dimension = parameter.name.removesuffix("s")
            coords[dimension], dims[parameter.name] = list(parameter.labels), [dimension]
    return coords, dims
