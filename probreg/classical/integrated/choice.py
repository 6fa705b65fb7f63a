"""The integral that suits a model."""

from probreg.classical.integrated.exact import normal_integral
from probreg.classical.integrated.integrals import Frame, Integral
from probreg.classical.integrated.laplace import Approximate
from probreg.data.design.design import Design


def integral_of(design: Design, frame: Frame) -> Integral:
    if design.family.is_normal:
        return normal_integral(design, frame)
    need = f"A {design.family.name} model with group terms"
    return Approximate(design, frame, design.whole(need)[1])
