"""The families, options, terms and methods of the sweep. A new one joins by one line.

Each entry `has` some tags, `needs` others from the rest of its case, and `shuns` others.
A tag such as ``a+b`` stands for both together.
"""
# ruff: noqa: E501  (one line for each entry)

import numpy as np
from scipy.special import expit, ndtr

import probreg as pr
from probreg.api.model import problem_of
from probreg.compat.pymc import pm


class Entry:
    def __init__(self, value=None, has="", needs="", shuns="", **more):
        self.value, self.has, self.needs, self.shuns = (
            value,
            has.split(),
            needs.split(),
            shuns.split(),
        )
        vars(self).update(more)

    def suits(self, tags):
        def present(tag):
            return tags.issuperset(tag.split("+"))

        return all(map(present, self.needs)) and not any(map(present, self.shuns))


def rating(rng, eta, n):
    return np.digitize(eta + rng.logistic(size=len(eta)), [-0.5, 0.5, 1.5])


def share(rng, eta, precision=20):
    return rng.beta(expit(eta) * precision, expit(-eta) * precision)


def choice(rng, eta, n):
    return np.argmax(np.outer(eta, [0, 1, -0.5]) + rng.gumbel(size=(len(eta), 3)), axis=1)


def with_zeros(table, rng):
    return table.assign(y=table.y * (rng.random(len(table)) < 0.7))


def followed(table, rng):
    ends = rng.uniform(0.5, 6, len(table))
    return table.assign(y=np.minimum(table.y, ends), seen=table.y <= ends)


def limited(table, rng):
    return table.assign(y=table.y.clip(table.low, table.high))


OWN = pr.Family("own", lambda eta, k: pm.Weibull.dist(k, pm.math.exp(eta)), {"k": pr.Gamma(2, 1)})

# Each simulates a response from its eta and trials. The family is its name, unless one is given.
FAMILIES = {
    "linear": Entry(lambda rng, eta, n: rng.normal(eta), "linear location glm quick_groups"),
    "student": Entry(lambda rng, eta, n: eta + rng.standard_t(3, len(eta)) / 2, "location"),
    "logistic": Entry(lambda rng, eta, n: rng.binomial(n, expit(eta)), "event logit glm quick_groups"),
    "probit": Entry(lambda rng, eta, n: rng.binomial(n, ndtr(eta / 2)), "event glm"),
    "cloglog": Entry(lambda rng, eta, n: rng.binomial(n, -np.expm1(-np.exp(eta / 2 - 0.6))), "event glm"),
    "poisson": Entry(lambda rng, eta, n: rng.poisson(np.exp(eta)), "count log glm quick_groups"),
    "negative_binomial": Entry(lambda rng, eta, n: rng.poisson(rng.gamma(2, np.exp(eta))), "count log dispersed"),
    "gamma": Entry(lambda rng, eta, n: rng.gamma(3, np.exp(eta)), "amount log dispersed"),
    "weibull": Entry(lambda rng, eta, n: np.exp(eta) * rng.weibull(2, len(eta)), "amount log time"),
    "lognormal": Entry(lambda rng, eta, n: rng.lognormal(eta, 0.6), "amount log time"),
    "beta": Entry(lambda rng, eta, n: share(rng, eta), "precise"),
    "beta_binomial": Entry(lambda rng, eta, n: rng.binomial(n, share(rng, eta, 3)), "event precise shared_chance", "trials"),
    "ordinal": Entry(rating, "levels"),
    "multinomial": Entry(choice, "levels classes", shuns="groups"),
    "own": Entry(lambda rng, eta, n: np.exp(eta) * rng.weibull(2, len(eta)), "own log", family=OWN),
}  # fmt: skip

OPTIONS = {
    "plain": Entry({}),
    "offset": Entry({"offset": "off"}, "offset", shuns="classes"),
    "exposure": Entry({"exposure": "time"}, "exposure", needs="count"),
    "frequencies": Entry({"frequencies": "f"}, "frequencies"),
    "precisions": Entry({"precisions": "w"}, "precisions", needs="location"),
    "trials": Entry({"trials": "n"}, "trials", needs="event"),
    "precisions,frequencies": Entry({"precisions": "w", "frequencies": "f"}, "precisions frequencies", "location"),
    "trials,frequencies,offset": Entry({"trials": "n", "frequencies": "f", "offset": "off"}, "trials frequencies offset", "event"),
    # These also have a way in which the response is recorded.
    "inflated": Entry({"zeros": "inflated"}, "wrapped zeros", "count", recorded=with_zeros),
    "hurdle,exposure": Entry({"zeros": "hurdle", "exposure": "time"}, "wrapped zeros exposure", "count", recorded=with_zeros),
    "hurdle,frequencies": Entry({"zeros": "hurdle", "frequencies": "f"}, "wrapped zeros frequencies", "amount dispersed", recorded=with_zeros),
    "observed,frequencies": Entry({"observed": "seen", "frequencies": "f"}, "wrapped censored frequencies", "time", recorded=followed),
    "floor,ceiling": Entry({"floor": "low", "ceiling": "high"}, "wrapped censored", "location", recorded=limited),
    "errors": Entry({"errors": "se"}, "wrapped errors", "linear", "sandwich irls further", recorded=lambda t, rng: t.assign(y=rng.normal(t.y, t.se))),
}  # fmt: skip

# Every formula also has the plain term z. With x's zero, the model changes ("origin"), or only its
# default priors ("prior_origin") or what its terms' tests mean ("at_zero").
TERMS = {
    "number": Entry("x"),
    "factor": Entry("x + g", "factor"),
    "product": Entry("x * g", "factor product prior_origin"),
    "no_intercept": Entry("0 + g + x", "factor prior_origin at_zero no_intercept", shuns="levels"),
    "sum_coding": Entry("x + C(g, Sum)", "factor"),
    "scaled": Entry("scale(x)"),
    "log": Entry("log(x)", "origin"),
    "square": Entry("x + I(x ** 2)", "prior_origin at_zero"),
    "poly": Entry("poly(x, 2)"),
    "step": Entry("x + I(center(x) > 0)"),
    "bs": Entry("bs(x, df=4)", "quantiles"),
    "cr": Entry("cr(x, df=3)", "quantiles"),
    "smooth": Entry(
        "s(x, k=5)", "quantiles smooth", shuns="classes sandwich irls firth quadrature"
    ),
    "absorbed": Entry(
        "x + absorb(site) + absorb(ward)",
        "quantiles absorbed",
        "quick_groups",
        "groups further wrapped firth leverage prior+event prior+count",
    ),
}

GROUPS = {
    "ungrouped": Entry(""),
    "intercepts": Entry("(1 | site)", "groups one_effect"),
    "slopes": Entry("(1 + x | site)", "groups prior_origin"),
    "uncorrelated": Entry("(1 + x || site)", "groups origin"),
    "nested": Entry("(1 | site/ward)", "groups"),
    "crossed": Entry("(1 | site) + (1 | rater)", "groups"),
}

FURTHER = {
    "constant": Entry(""),
    "sigma": Entry("; sigma ~ x", "further", "location", "origin"),
    "sigma_levels": Entry("; sigma ~ 0 + g + z", "further", "location factor", "prior+baseline"),
    "dispersion": Entry("; dispersion ~ z + g", "further", "dispersed factor"),
    "zero": Entry("; zero ~ z", "further", "zeros"),
    "precision": Entry("; precision ~ z", "further", "precise", "shared_chance"),
    "own_parameter": Entry("; k ~ x", "further", "own", "origin"),
}


def classical(model, *arguments, **options):
    fit = model.ols if problem_of(model).classical_method == "ols" else model.irls
    return fit(*arguments, **options)


METHODS = {
    "classical": Entry(classical, "likelihood irls", shuns="groups own"),
    "HC1": Entry(lambda m: classical(m, "HC1"), "sandwich", shuns="groups own"),
    "HC3": Entry(lambda m: classical(m, "HC3"), "sandwich leverage", "glm", "groups further wrapped"),
    "cluster": Entry(lambda m: classical(m, cluster="site"), "sandwich", shuns="groups own"),
    "two_way": Entry(lambda m: classical(m, cluster=["site", "rater"]), "sandwich", shuns="groups own"),
    "weights": Entry(lambda m: classical(m, weights="survey"), "sandwich weights", shuns="groups own"),
    "firth": Entry(lambda m: m.firth(), "firth", needs="logit", shuns="groups"),
    "reml": Entry(lambda m: m.reml(), needs="linear groups", shuns="wrapped"),
    "reml_of_curves": Entry(lambda m: m.reml(), needs="linear smooth", shuns="wrapped"),
    "reml_of_studies": Entry(lambda m: m.reml(), needs="errors"),
    "mle": Entry(lambda m: m.mle(), "likelihood"),
    "quadrature": Entry(lambda m: m.mle(quadrature=15), "likelihood quadrature", "one_effect", "linear"),
    "map": Entry(lambda m: m.map(), "prior"),
    "posterior": Entry(lambda m: m.sample(500, 2, seed=1), "prior draws"),
}  # fmt: skip
