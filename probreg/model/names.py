"""The names and dimensions that the PyMC model and a posterior's draws share."""

from probreg.model.layout import Layout, Parameter

GLOBAL, SLAB, LOCAL = "horseshoe_global", "horseshoe_slab", "horseshoe_local"
EFFECTS, STANDARD, PARTIALS = "group_effects", "theta_effects", "theta_partials"


def sd_name(position: int) -> str:
    """Each sd of the group terms is a variable of its own, since their priors may differ."""
    return f"theta_sd_{position}"


def curve_sd_name(position: int) -> str:
    return f"curve_sd_{position}"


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
    for parameter in layout.group_blocks:
        dimension = parameter.name.removeprefix("group_")
        coords[dimension], dims[parameter.name] = list(parameter.names), [dimension]
    if layout.groups:
        dims[EFFECTS] = dims[STANDARD] = ["effect"]
    return coords, dims
