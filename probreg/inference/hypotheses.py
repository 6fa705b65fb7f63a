"""Tests of an estimate: Wald's of any restriction, and each term's or a nested model's."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, null_space
from scipy.special import chdtrc, fdtrc

from probreg.arrays import Array
from probreg.classical.edges import Edges
from probreg.data.formula.smooth_terms import is_smooth
from probreg.errors import ConvergenceError, OptionError, UntestableError, listing, warn
from probreg.inference import contrasts, curves, group_effects, nesting, summaries
from probreg.inference.answer import Answer, PointAnswer
from probreg.inference.uncertainty.pooled import Pooled
from probreg.numerics import newton
from probreg.threads import serial_blas

COLUMNS = ["statistic", "df", "p_value"]


def tested(answer: Answer) -> PointAnswer:
    if not isinstance(answer, PointAnswer) or answer.method == "map":
        raise OptionError(
            "A p-value describes an estimate from the data alone, over repeated samples, so a fit "
            "with priors has none. Use contrast() for an interval and a probability, "
            "pr.compare_loo() for whole terms, or test the classical fit."
        )
    if not answer.converged or not np.isfinite(answer.wald.root).all():
        raise OptionError("This fit has no standard errors, so it cannot be tested.")
    return answer


def _row(
    answer: PointAnswer, chi_squared: float, df: int, tested: Array | None = None
) -> list[float]:
    """`tested` are the quantities of a Wald test."""
    chi_squared = max(chi_squared, 0.0)
    is_f = answer.encoding.is_least_squares or answer.method == "reml" or _is_pooled(answer)
    if tested is None or not is_f:
        return [chi_squared, df, chdtrc(df, chi_squared)]
    f, below = chi_squared / df, answer.wald.joint_df(tested)
    return [f, df, chdtrc(df, chi_squared) if below == np.inf else fdtrc(df, below, f)]


def _restrictions(answer: PointAnswer, text: str) -> Array:
    if places := contrasts.positions(text.strip(), answer.encoding):
        return curves.quantities(answer, places)
    return contrasts.restrictions(text, answer.encoding, answer.wald)


def test(answer: Answer, hypotheses: Any) -> pd.Series:
    answer = tested(answer)
    answer.doubt_intervals()
    texts = contrasts.as_texts(hypotheses, "a = b")
    gaps = np.vstack([_restrictions(answer, text) for text in texts])
    group_effects.check_restrictions(answer, gaps)
    return pd.Series(_row(answer, *answer.wald.chi_squared(gaps), gaps), COLUMNS, name="test")


def by_term(answer: Answer) -> pd.DataFrame:
    """Type II: each term is tested without the terms that contain it."""
    answer = tested(answer)
    encoding, terms = answer.encoding, {}
    for parameter, part in encoding.parts.items():
        for term in part.formula.terms:
            name = contrasts.term_name(term, part)
            terms[f"{parameter} ~ {name}" if parameter else name] = {parameter, *term}
    names = list(terms)
    places = [contrasts.positions(name, encoding) for name in names]
    cost = _wald_cost(answer) if _takes_wald(answer) else _likelihood_cost(answer)
    rows, untested = {}, []
    for name, factors, own in zip(names, terms.values(), places):
        # A curve is centred, so it does not hold the factor that it differs by.
        holders = (
            each
            for other, each in zip(terms.values(), places)
            if factors < other and not _adds_a_curve(other - factors)
        )
        above = [j for each in holders for j in each]
        if not own:
            continue
        try:
            rise = cost(own + above) - (cost(above) if above else 0)
            beyond = _beyond(answer, own, above)
            if _is_pooled(answer):  # whose statistics do not add up
                rise = answer.wald.chi_squared(beyond)[0]
            rows[name] = _row(answer, rise, len(beyond), beyond)
        except UntestableError:
            rows[name] = [np.nan, len(own), np.nan]
            untested.append(name)
    if untested:
        warn(
            f"The clusters give too little to test {listing(untested)}, as for fixed effects of "
            "the clusters themselves, so the table has NaN there. Test fewer coefficients, with "
            "test()."
        )
    return pd.DataFrame(rows.values(), pd.Index(rows, name="term"), COLUMNS)


def _adds_a_curve(parts: set[Any]) -> bool:
    return any(map(is_smooth, parts))


def _beyond(answer: PointAnswer, own: list[int], above: list[int]) -> Array:
    """A term's coefficients, as they would be without those that contain it."""
    wald = answer.wald
    quantities = curves.quantities(answer, own)
    has_one_df = not (_has_variances(answer) or _is_pooled(answer))
    if not above or has_one_df or answer.layout.curves:
        return quantities
    root = wald.within.root if isinstance(wald, Pooled) else wald.root
    shares = np.linalg.lstsq(root[above].T, root[own].T)[0]
    return quantities - shares.T @ [wald.parameter(j) for j in above]


def _takes_wald(answer: PointAnswer) -> bool:
    """In a linear model it gives the usual F exactly."""
    has_no_profile = _has_variances(answer) or bool(answer.layout.absorbed) or _is_pooled(answer)
    return answer.errors is not None or answer.encoding.is_least_squares or has_no_profile


def _is_pooled(answer: Answer) -> bool:
    return answer.source.completions is not None


def _has_variances(answer: PointAnswer) -> bool:
    return answer.layout.has_variances or bool(answer.layout.curves)


def _wald_cost(answer: PointAnswer) -> Any:
    wald = answer.wald
    return lambda places: wald.chi_squared(curves.quantities(answer, places))[0]


def _likelihood_cost(answer: PointAnswer) -> Any:
    """Twice the fall in the log-likelihood when some coefficients are held at zero."""
    design = answer.source.training("anova()")
    objective, (top, *_) = summaries.peaks(answer)
    edges = Edges.of(design)

    def cost(places: list[int]) -> float:
        basis = top.root @ null_space(top.root[places])
        basis[places] = 0.0
        starts = [design.baseline_point()]
        starts[0][places] = 0.0
        if design.family.has_many_peaks:
            starts.append(
                top.point - top.root @ np.linalg.lstsq(top.root[places], top.point[places])[0]
            )
        with serial_blas():
            found = [
                newton.maximise(edges.walled(objective), start, basis, 1000, 1e-6, edges.leaves)
                for start in starts
            ]
        heights = [each.value for each in found if each.converged or edges.crossed(each.point)]
        if not heights:
            raise ConvergenceError("A model without one term did not converge. Use test().")
        return 2 * (top.value - max(heights))

    return cost


def nested(answers: list[Answer]) -> pd.DataFrame:
    fits = sorted(map(tested, answers), key=lambda answer: answer.layout.size)
    rows = [_against(small, big) for small, big in pairwise(fits)]
    formulas = [fit.encoding.formula.text for fit in fits[1:]]
    return pd.DataFrame(rows, pd.Index(formulas, name="model"), COLUMNS)


def _is_at_edge(small: PointAnswer, big: PointAnswer) -> bool:
    """Whether the larger family becomes the smaller as one constant goes to the end of its range."""
    one, other = small.family, big.family
    if not one.has_twin:
        return False
    if other.wrapping == {"zeros": "inflated"} and one.key == other.bare.key:
        return "zero" not in big.layout.designs
    return one.name == other.at_edge and one.wrapping == other.wrapping


def _against_pooled(small: PointAnswer, big: PointAnswer) -> list[float]:
    """The larger fit's test of what the smaller lacks: only its imputations allow for those terms."""
    names, coef = big.layout.names, big.layout.coef
    further = [j for j, name in enumerate(names) if name not in small.layout.names]
    models = {(a.encoding.response, a.event, a.family.key, a.source.nobs) for a in (small, big)}
    if len(models) > 1 or not {*small.layout.names} < {*names} or further[-1] >= coef.stop:
        raise OptionError(
            "Pooled fits have no likelihoods to compare. They must be of the same rows, and differ "
            "only in coefficients that the larger adds. Use the larger one's test() or anova()."
        )
    tested = curves.quantities(big, np.array(further))
    return _row(big, *big.wald.chi_squared(tested), tested)


def _against(small: PointAnswer, big: PointAnswer) -> list[float]:
    if _is_pooled(small) or _is_pooled(big):
        return _against_pooled(small, big)
    at_edge = _is_at_edge(small, big)
    is_same = small.family.key == big.family.key and small.family.levels == big.family.levels
    if not (is_same or at_edge):
        raise OptionError(
            f"The fits have different families, {small.family.noun} and {big.family.noun}, or "
            "different levels. Rank their posteriors with pr.compare_loo()."
        )
    if small.encoding.formula.absorbed != big.encoding.formula.absorbed:
        raise OptionError(
            "The fits absorb different factors. Give both the same, or compare their AICs."
        )
    if [each.name for each in small.layout.curves] != [each.name for each in big.layout.curves]:
        raise OptionError(
            "A likelihood ratio has no known distribution between fits with different smooths. Use "
            "the larger one's anova() or smooths, or pr.compare_loo()."
        )
    if "firth" in (small.method, big.method):
        raise OptionError("Firth's penalty differs between models. Use the larger one's anova().")
    if small.errors is not None and small.errors != big.errors:
        raise OptionError("The test takes the larger fit's errors. Give both the same ones.")
    layout, designs = big.layout, [each.source.training("anova()") for each in (small, big)]
    left_out, *further = nesting.left_out(*designs)
    is_wald = _groups_take_wald(small, big, left_out) if _has_variances(big) else _takes_wald(big)
    if small.layout.size == layout.size:
        raise OptionError(nesting.NOT_NESTED)
    if is_wald and at_edge:
        raise OptionError("Two families are compared by their likelihoods. Fit without a sandwich.")
    if is_wald:
        weights = np.kron(np.eye(len(layout.of_mean)), left_out[:, layout.used])
        weights = block_diag(weights, *further)
        coefs = np.array([big.wald.parameter(j) for j in range(layout.coef.stop)])
        return _row(big, *big.wald.chi_squared(weights @ coefs), weights @ coefs)
    assert big.goodness.loglik is not None and small.goodness.loglik is not None
    gain = big.goodness.loglik - small.goodness.loglik
    statistic, df, p_value = _row(big, 2 * gain, layout.size - small.layout.size)
    if at_edge:  # half of all samples put that parameter at zero
        p_value = (p_value + (chdtrc(df - 1, statistic) if df > 1 else 0.0)) / 2
    return [statistic, df, p_value]


def _groups_take_wald(small: PointAnswer, big: PointAnswer, left_out: Array) -> bool:
    """Likelihoods are compared wherever they can be."""
    names = [each.layout.names for each in (small, big)]
    means = [own[each.layout.mean] for own, each in zip(names, (small, big))]
    variances = [{*own} - {*mean} for own, mean in zip(names, means)]
    if small.layout.groups and small.integration != big.integration:
        raise OptionError(
            f"One likelihood is integrated {small.integration}, and the other {big.integration}. "
            "The test would count that difference. Fit both with the same quadrature=."
        )
    if "reml" not in (small.method, big.method):
        return False
    if small.method == big.method and variances[0] == variances[1]:
        return True
    if small.method != big.method or means[0] != means[1] or len(left_out):
        raise OptionError(
            "Restricted likelihoods can be compared only between reml() fits with the same "
            "coefficients. Fit both by mle()."
        )
    nesting.require_same_columns(*(each.source.training("anova()") for each in (small, big)))
    return False
