"""Bambi, under probreg's priors, so that both draw from one posterior."""

import itertools
import os
import re
from dataclasses import asdict

import numpy as np
import pandas as pd

FAMILIES = {
    "linear": ("gaussian", None),
    "logistic": ("bernoulli", None),
    "probit": ("bernoulli", "probit"),
    "cloglog": ("bernoulli", "cloglog"),
    "poisson": ("poisson", None),
    "negative_binomial": ("negativebinomial", None),
    "gamma": ("gamma", "log"),
    "student": ("t", None),
    "ordinal": ("cumulative", None),
    "multinomial": ("categorical", None),
    "beta": ("beta", None),
    "beta_binomial": ("beta_binomial", None),
}


def described(priors):
    """probreg's default priors, for JSON: the peer's process must not import probreg."""
    named = {"Intercept": priors.intercept, "sigma": priors.sigma}
    named |= priors.coef | (priors.parameters or {})
    return {name: asdict(prior) for name, prior in named.items() if prior is not None}


def translated(work, priors):
    from bambi import Prior
    from pymc.distributions.transforms import ordered

    found, scales = {}, {}
    for name, prior in priors.items():
        if name == "Intercept":
            found[name] = Prior("Normal", **prior)
        elif name == "sigma":
            found[name] = Prior("Exponential", lam=prior["rate"])
        elif name == "nu":
            found[name] = Prior("Gamma", alpha=prior["shape"], beta=prior["rate"])
        elif name == "dispersion":  # Bambi's alpha is one over it
            found["alpha"] = Prior("InverseGamma", alpha=1, beta=prior["rate"])
        elif name == "zero":  # uniform, and so is Bambi's psi, which is one minus it
            found["psi"] = Prior("Beta", alpha=1, beta=1)
        elif name == "precision" and "rate" in prior:
            found["kappa"] = Prior("Exponential", lam=prior["rate"])
        elif name == "precision":
            found["kappa"] = Prior("HalfCauchy", beta=next(iter(prior.values())))
        elif sd := re.fullmatch(r"sd\((\w+) \| (\w+)\)", name):
            term = f"{sd[1].replace('Intercept', '1')}|{sd[2]}"
            found[term] = Prior("Normal", mu=0, sigma=Prior("Exponential", lam=prior["rate"]))
        elif not name.startswith("cor("):
            scales.setdefault(re.sub(r"\[T\..*?\]", "", name), []).append(prior["sigma"])
    found |= {term: Prior("Normal", mu=0, sigma=np.squeeze(each)) for term, each in scales.items()}
    if work.family == "ordinal":
        del found["Intercept"]
        # The means only give the chains an ordered start.
        means = np.linspace(-0.01, 0.01, len(levels(work)) - 1)
        sd = priors["Intercept"]["sigma"]
        found["threshold"] = Prior("Normal", mu=means, sigma=sd, transform=ordered)
    return found


def levels(work):
    return work.data[work.formula.split()[0]].cat.categories


def fit(work, seed, priors):
    import bambi

    family, link = FAMILIES[work.family]
    formula = work.formula
    if trials := work.options.get("trials"):
        response, terms = formula.split("~")
        formula = f"p({response}, {trials}) ~ {terms}"
        family = family.replace("bernoulli", "binomial")
    if zeros := work.options.get("zeros"):
        family = f"{'hurdle' if zeros == 'hurdle' else 'zero_inflated'}_{family}"
    model = bambi.Model(formula, work.data, family, link=link, priors=translated(work, priors))
    return model.fit(
        draws=1000,
        chains=4,
        cores=os.cpu_count(),  # PyMC's default is half of them
        inference_method="nutpie",
        random_seed=seed,
        progressbar=False,
    )


def draws(work, result):
    """Its draws, under probreg's names, without the group effects."""
    # Bambi leaves a term's effects uncorrelated, so their sds are then of another model.
    correlated = re.search(r"\+ \w+ \|", work.formula)
    found = {}
    for name, values in result.posterior.data_vars.items():
        flat = values.to_numpy().reshape(values.sizes["chain"] * values.sizes["draw"], -1).T
        if sd := re.fullmatch(r"(\w+)\|(\w+)_sigma", name):
            if not correlated:
                found[f"sd({'Intercept' if sd[1] == '1' else sd[1]} | {sd[2]})"] = flat[0]
        elif name == "alpha":
            found["dispersion"] = 1 / flat[0]
        elif name == "psi":
            found["zero"] = 1 - flat[0]
        elif name == "kappa":
            found["precision"] = flat[0]
        elif name == "threshold":
            found |= dict(zip(map("|".join, itertools.pairwise(levels(work))), flat))
        elif "|" not in name:
            found |= dict(zip(coefficient_names(name, values), flat, strict=True))
    return pd.DataFrame(found)


def coefficient_names(term, values):
    axes = values.dims[2:]
    for labels in itertools.product(*(values[axis].to_numpy() for axis in axes)):
        name = term
        for axis, label in zip(axes, labels):
            if axis.endswith("_reduced_dim"):  # a multinomial's level
                name = f"{label} ~ {name}"
            else:
                parts = zip(name.split(":"), str(label).split(", "), strict=True)
                name = ":".join(f"{factor}[T.{level}]" for factor, level in parts)
        yield name
