"""What may be claimed of each variable, as a headline over its figures."""

import enum
from dataclasses import dataclass

from probreg.inference.checks.records import NAMES
from probreg.output.report.associations import Association, Product
from probreg.output.report.doubts import Doubts, keeps_direction
from probreg.output.report.naming import joined
from probreg.output.report.wording import Words

_FEW_CLUSTERS = "Few clusters decide {}, so the interval may be much too narrow: see below."
_JOINTLY = "That comes from a joint test of its coefficients: these figures alone are not clear."
_BY_CHANCE = "Among several levels one may stand out by chance, and their joint test is not clear."
_MISSED = " that the model and these figures miss"
_OF_PRIOR = "This rests much on the prior: see below."


class Standing(enum.IntEnum):
    """In the order of the page."""

    CLEAR = 0
    IN_DOUBT = 1
    UNCLEAR = 2


@dataclass(frozen=True)
class Sentence:
    headline: str
    figures: str
    asides: list[str]
    standing: Standing

    @property
    def is_clear(self) -> bool:
        return self.standing is Standing.CLEAR

    @property
    def is_unclear(self) -> bool:
        return self.standing is Standing.UNCLEAR


def of_variable(words: Words, doubts: Doubts, widening: float) -> Sentence:
    found, codes = words.found, [*doubts.codes]
    is_apart = any(each.estimate.is_clear(widening) for each in found.contrasts)
    is_clear = _is_clear(found, widening)
    if not is_clear and _is_clear(found, 1.0):
        codes.append("dispersion")
    may_be_hidden = not is_clear and bool({*codes} - {"influence"})
    # A curve or a product that the checks found is itself an association, whatever the average;
    # but no fit has measured it yet, and a check can raise a false alarm.
    is_missed = not is_clear and bool(codes) and {*codes} <= {"nonlinearity", "interaction"}
    partners = joined(map(words.naming.column, doubts.missed_partners))

    between, asides = f"between {words.name} and {words.outcome()}", []
    figures = words.contrasts()
    if is_missed and not found.main.has_few_clusters:
        how = f"along a curve{_MISSED}"
        if "nonlinearity" not in codes:
            how = f"in a way that depends on {partners}, which these figures miss"
        standing = Standing.IN_DOUBT
        headline = f"{words.name} appears to be associated with {words.outcome()}, {how}"
    elif doubts.rests_on_strays or may_be_hidden or (is_clear and found.main.has_few_clusters):
        standing, headline = Standing.IN_DOUBT, f"The association {between} is in doubt"
    elif not is_clear:
        standing, headline = Standing.UNCLEAR, f"No clear association {between}"
        asides += [_BY_CHANCE] if is_apart else []
    else:
        standing, headline = Standing.CLEAR, _claim(words, codes, widening)
        if found.turn is not None and not is_apart:
            figures = words.turn()
        elif not (is_apart or found.slices):
            asides.append(_JOINTLY)
        if "influence" in codes and "variance" not in codes:
            headline += ", by an amount that is in doubt"
        if partners and "variance" not in codes:
            headline += f", though that varies with {partners}"
            asides.append(f"This fit cannot say whether {partners} can change its direction.")
        if _differs_in_population(found, widening):
            headline += f", {words.in_groups}"
            figures = figures.removesuffix(f", {words.in_groups}")

    if words.contrasts().startswith(figures):
        asides += filter(None, [words.between_values(), words.opposite()])
    if found.in_parts:
        asides.append(words.parts(widening))
    if found.slices:
        asides.append(words.slices())
    if found.turn is not None and figures != words.turn():
        asides.append(f"It follows a curve: {words.turn()}.")
    if _differs_in_population(found, widening):
        asides.append(words.population())
    if few := [each.end for each in found.contrasts if each.has_few_clusters]:
        levels = joined(words.naming.value(found.name, end) for end in few)
        is_alone = len(found.contrasts) == 1
        asides.append(
            _FEW_CLUSTERS.format("this figure" if is_alone else f"the figure for {levels}")
        )
    return Sentence(headline, figures, [*asides, *_cautions(doubts, codes)], standing)


def of_product(words: Words, found: Product, doubts: Doubts, widening: float) -> Sentence:
    """The product's coefficients and the figures must agree, since a link can part them."""
    association = f"association between {words.name} and {words.outcome()}"
    partner = words.naming.column(found.partner)
    is_clear = found.is_clear(widening)
    is_overstated = not is_clear and found.is_clear(1.0)
    asides = _cautions(doubts, [*doubts.codes, *(["dispersion"] if is_overstated else [])])
    if found.contrast.has_few_clusters:
        asides.insert(0, _FEW_CLUSTERS.format("this figure"))
    if doubts.rests_on_strays or is_overstated or (is_clear and found.contrast.has_few_clusters):
        standing = Standing.IN_DOUBT
        headline = f"Whether the {association} depends on {partner} is in doubt"
    elif is_clear:
        standing, headline = Standing.CLEAR, f"The {association} depends on {partner}"
    else:
        standing = Standing.UNCLEAR
        headline = f"The {association} does not clearly depend on {partner}"
        if found.joint.is_clear(widening):
            asides.insert(0, "The table's product is clear, but these figures are not.")
        elif found.contrast.estimate.is_clear(widening):
            asides.insert(
                0, "These figures leave out zero, but the table's product as a whole does not."
            )
    return Sentence(headline, words.product(found), asides, standing)


def _is_clear(found: Association, widening: float) -> bool:
    if found.turn is not None or (found.joint is not None and found.joint.is_clear(widening)):
        return True
    # Among several levels, its own or the response's, one may stand out by chance.
    is_chosen = found.is_of_extremes or len(found.contrasts) > 1 or found.opposite is not None
    return not is_chosen and found.main.estimate.is_clear(widening)


def _differs_in_population(found: Association, widening: float) -> bool:
    if found.in_population is None:
        return False
    return found.in_population.sign(widening) != found.main.estimate.sign(widening)


def _claim(words: Words, codes: list[str], widening: float) -> str:
    """For a clear association: with a direction only if it has one throughout."""
    found, plain = words.found, f"{words.name} is associated with {words.outcome()}"
    clear = [each for each in found.contrasts if each.is_clear(widening)]
    sign = found.main.estimate.sign(widening)
    if "variance" in codes:  # of ordered levels, where the figure at one cut may be all error
        return (
            f"{words.name} is associated with {words.naming.response}, but does not move its "
            f"levels alike, so these figures for {words.outcome()} are in doubt"
        )
    if found.turn is not None:
        return f"{plain}, along a curve"
    if found.slices and (not clear or any(sign * e.value < 0 for e in found.slices.values())):
        return f"{plain}, in a way that depends on {words.naming.column(str(found.partner))}"
    if not clear:
        return plain
    if not words.averages.is_factor(found.name):
        rising = f"Higher {words.name} is associated with {words.outcome(sign)}"
        if "nonlinearity" not in codes:
            return rising
        if keeps_direction(words.averages, found.name, found.level, sign):
            return f"{rising} overall, but along a curve that the model misses"
        return f"{plain}, along a curve{_MISSED}"
    if found.is_of_extremes or len(found.contrasts) > 1:
        return f"{plain}, which is {words.levels_apart(clear)}"
    level = words.naming.value(found.name, found.main.end)
    return f"{words.name} = {level} is associated with {words.outcome(sign)}"


def _cautions(doubts: Doubts, codes: list[str]) -> list[str]:
    said = [_OF_PRIOR] if doubts.is_of_prior else []
    if codes:
        said.append(f"See {joined(NAMES[code] for code in dict.fromkeys(codes))}, below.")
    return said
