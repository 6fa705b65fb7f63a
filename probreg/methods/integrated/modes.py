"""The MLE and the MAP with the group effects integrated out."""

from dataclasses import replace

from probreg.bayes import curves
from probreg.bayes.integrated.certificate import certify_by_pymc
from probreg.bayes.integrated.optimise import find_peak
from probreg.bayes.target import Target
from probreg.classical.integrated.choice import integral_of
from probreg.classical.integrated.laplace import Approximate
from probreg.classical.integrated.quadrature import Quadrature
from probreg.inference.answer import PointAnswer
from probreg.methods.integrated import integration
from probreg.methods.integrated.estimates import check_peak, point_answer
from probreg.methods.problem import Problem
from probreg.methods.targets import make_target
from probreg.model.priors.arrays import PriorArrays


def integrated_mode(
    problem: Problem, target: Target, method: str, notes: tuple[str, ...], nodes: int | None
) -> PointAnswer:
    design = problem.design
    if nodes is None:
        integral = integral_of(design, target.frame)
    else:
        integral = Quadrature(design, target.frame, design.whole("quadrature=")[1], nodes)
    peak = find_peak(target, integral, with_priors=method == "map")
    check_peak(problem, peak)
    if peak.has_factor or not design.layout.groups:
        certify_by_pymc(target, peak)
    if isinstance(integral, Quadrature):
        how = f"by adaptive quadrature at {len(integral.nodes)} nodes"
        answer = point_answer(problem, peak, method, how, notes)
        if off := tuple(integration.quadrature_is_off(design, integral, peak)):
            return replace(answer, converged=False, notes=answer.notes + off)
        return answer
    if isinstance(integral, Approximate):
        notes += tuple(integration.laplace_is_off(design, integral, peak))
        return point_answer(
            problem, peak, method, "by Laplace's method, which is approximate", notes
        )
    return point_answer(problem, peak, method, "exactly", notes)


def mode_with_curves(problem: Problem, method: str, notes: tuple[str, ...]) -> PointAnswer:
    design, is_map = problem.design, method == "map"
    flat = PriorArrays.flat_for(design.layout, design.anchor)
    target = make_target(problem, problem.prior_arrays if is_map else flat)
    peak = curves.find_peak(target, with_priors=is_map)
    check_peak(problem, peak)
    if peak.has_factor or not design.layout.groups:
        certify_by_pymc(make_target(problem, flat), peak)
    how = "exactly" if design.family.is_normal else "by Laplace's method, which is approximate"
    return point_answer(problem, peak, method, how, notes)
