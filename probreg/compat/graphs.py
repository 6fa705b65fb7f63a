"""Run a PyTensor graph as NumPy calls, and mend the densities that round badly.

PyTensor's own Python mode keeps its values in shared storage, so that threads cannot share a
function, and it spends more on each small array than the arithmetic takes.
"""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from scipy.special import polygamma

from probreg.compat.incomplete import Incomplete, differentiable
from probreg.compat.pymc import is_distribution, pm, pt, pytensor
from probreg.errors import ConvergenceError, OptionError

Function = Callable[..., list[Any]]

_graph, _scalar = pytensor.graph, pytensor.scalar
_Shape = import_module("pytensor.tensor.shape").Shape

_OWN = "Write the density from pm.math's functions, as the logp= of pm.CustomDist.dist."

# PyTensor would evaluate these one number at a time.
_VECTORISED: dict[str, Callable[..., Any]] = {
    "Softplus": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    "Log1mexp": lambda x: np.where(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    "TriGamma": lambda x: polygamma(1, x),
    "Second": lambda like, x: np.broadcast_arrays(like, x)[1],
    "Clip": lambda x, low, high: np.where(x < low, low, np.minimum(x, high)),  # low wins a clash
    "Cast": np.asarray,
    "Identity": np.asarray,
    "Add": lambda *terms: functools.reduce(np.add, terms),
    "Mul": lambda *terms: functools.reduce(np.multiply, terms),
}
# How many of an operation's inputs are arrays; the rest are indices or a shape.
_ARRAY_INPUTS = {"Alloc": 1, "Subtensor": 1, "IncSubtensor": 2, "DisconnectedGrad": 1}


def interpret(inputs: list[Any], outputs: list[Any]) -> Function:
    """A function that keeps no state. If the graph is random, give it `rng`."""
    roots = _graph.FunctionGraph(outputs=outputs, clone=False).inputs
    shared = [root for root in roots if root not in inputs]
    graph = _graph.FunctionGraph([*inputs, *shared], outputs, clone=True)
    _graph.rewriting.basic.MergeOptimizer().rewrite(graph)
    nodes = graph.toposort()
    known = {v: v.data for node in nodes for v in node.inputs if isinstance(v, _graph.Constant)}
    known |= {v: v.data for v in graph.outputs if isinstance(v, _graph.Constant)}
    last_use = {v: node for node in nodes for v in node.inputs if v not in graph.outputs}
    steps = [
        (node, _operation(node), {v for v in node.inputs if last_use.get(v) is node})
        for node in nodes
    ]

    def function(*arguments: Any, rng: np.random.Generator | None = None) -> list[Any]:
        values = known | dict(zip(graph.inputs, [*arguments, *(_held(v, rng) for v in shared)]))
        with np.errstate(all="ignore"):
            for node, operation, finished in steps:
                values.update(zip(node.outputs, operation(*[values[v] for v in node.inputs])))
                for variable in finished:
                    del values[variable]
        return [values[output] for output in graph.outputs]

    return function


def _held(shared: Any, rng: np.random.Generator | None) -> Any:
    value = shared.get_value(borrow=True)
    if rng is not None and isinstance(value, np.random.Generator):
        return np.random.default_rng(rng.integers(2**63))
    return value


def _operation(node: Any) -> Function:
    op = node.op
    if _is_drawn_by_rejection(op):
        return functools.partial(_draw_truncated, op)
    if isinstance(op, pytensor.compile.builders.OpFromGraph):
        inputs = [given.type() for given in node.inputs]
        return interpret(inputs, _inner_graph(op, inputs))
    if isinstance(op, pt.elemwise.Elemwise) and (ufunc := _ufunc(op.scalar_op)) is not None:
        dtype = np.dtype(node.outputs[0].dtype)
        if dtype.kind == "f" and not isinstance(op.scalar_op, _scalar.Switch):
            # NumPy would take the log of a small integer in half precision.
            return lambda *values: [np.asarray(ufunc(*[np.asarray(v, dtype) for v in values]))]
        return lambda *values: [np.asarray(ufunc(*values), dtype)]

    if isinstance(op, pt.blockwise.Blockwise):
        return _batched(node)
    if isinstance(op, pt.random.basic.CategoricalRV):
        return _draw_categories

    def perform(*values: Any) -> list[Any]:
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        op.perform(node, list(values), storage)
        return [cell[0] for cell in storage]

    return perform


def _draw_categories(rng: np.random.Generator, size: Any, chances: Any) -> list[Any]:
    """PyTensor would draw them one at a time."""
    shape = chances.shape[:-1] if size is None else tuple(size)
    return [rng, np.sum(rng.random((*shape, 1)) > chances.cumsum(axis=-1)[..., :-1], axis=-1)]


def _is_drawn_by_rejection(op: Any) -> bool:
    base = getattr(op, "base_rv_op", None)
    if not isinstance(base, pt.random.op.RandomVariable) or any(base.ndims_params):
        return False
    return any(type(node.op).__name__ == "Scan" for node in op.fgraph.toposort())


def _draw_truncated(op: Any, rng: np.random.Generator, size: Any, *arguments: Any) -> list[Any]:
    """PyMC's loop would be compiled, and would set aside memory for 10,000 tries of each value."""
    shape = np.broadcast_shapes(*map(np.shape, arguments)) if size is None else tuple(size)
    *parameters, lower, upper = (np.broadcast_to(each, shape).ravel() for each in arguments)
    drawn, left = np.empty(len(lower), op.base_rv_op.dtype), np.arange(len(lower))
    for _ in range(op.max_n_steps):
        drawn[left] = op.base_rv_op.rng_fn(rng, *(each[left] for each in parameters), left.shape)
        left = left[(drawn[left] < lower[left]) | (drawn[left] > upper[left])]
        if len(left) == 0:
            return [drawn.reshape(shape), rng]
    raise ConvergenceError(
        f"For some rows, no value fell within the truncation's bounds in {op.max_n_steps:,} tries. "
        "Leave out rows far from the data, or give pm.Truncated.dist a larger max_n_steps=."
    )


def _batched(node: Any) -> Function:
    """An operation on one row's arrays, for many rows. PyTensor would compile it, and loop."""
    op, axes = node.op.core_op, node.op.batch_ndim(node)
    core = op.make_node(*(pt.tensor(dtype=v.dtype, shape=v.type.shape[axes:]) for v in node.inputs))
    for_one = _operation(core)

    def looped(*values: Any) -> list[Any]:
        def each(*row: Any) -> Any:
            found = for_one(*map(np.asarray, row))
            return found[0] if len(found) == 1 else tuple(found)

        found = np.vectorize(each, signature=node.op.signature)(*values)
        return [found] if len(node.outputs) == 1 else list(found)

    def at_once(*values: Any) -> list[Any]:
        """These work on leading axes, so the rows can ride along on trailing ones."""
        arrays, integers = list(values[:count]), [v[(0,) * axes] for v in values[count:]]
        rows = np.broadcast_shapes(*(v.shape[:axes] for v in arrays))
        first, last = range(axes), range(-axes, 0)
        arrays = [
            np.moveaxis(np.broadcast_to(v, rows + v.shape[axes:]), first, last) for v in arrays
        ]
        if isinstance(op, pt.basic.Alloc):
            found = [np.broadcast_to(arrays[0], (*integers, *rows))]
        else:
            found = for_one(*arrays, *integers)
        return [np.moveaxis(each, last, first) for each in found]

    count = _ARRAY_INPUTS.get(type(op).__name__, 0)
    same_for_all = all(all(v.type.broadcastable[:axes]) for v in node.inputs[count:])
    return at_once if count and same_for_all else looped


def _ufunc(scalar_op: Any) -> Callable[..., Any] | None:
    if isinstance(scalar_op, Incomplete):
        return scalar_op.impl
    if (name := type(scalar_op).__name__) in _VECTORISED:
        return _VECTORISED[name]
    if (spec := getattr(scalar_op, "nfunc_spec", None)) is None:
        return None
    module, _, name = spec[0].rpartition(".")
    return getattr(import_module(module or "numpy"), name)


def stable_logp(distribution: Any, value: Any) -> Any:
    """PyMC's log-density, with logs of sigmoids and exponentials that do not round to zero."""
    try:
        logp = pm.logp(distribution, value, warn_rvs=False)
    except NotImplementedError as error:
        raise OptionError(f"PyMC has no density for this distribution: {error}. {_OWN}") from None
    return with_stable_logs(logp)


def gradient(value: Any, inputs: Any) -> Any:
    """For `interpret`, and not for compiling."""
    try:
        return pytensor.grad(_rebuilt(value, differentiable), inputs, disconnected_inputs="ignore")
    except (_graph.utils.MethodNotDefined, pytensor.gradient.NullTypeGradError):
        raise OptionError(
            f"PyTensor cannot differentiate this family's density twice, which a fit needs. {_OWN}"
        ) from None


def with_stable_logs(logp: Any) -> Any:
    return functools.reduce(_rebuilt, [_undrawn, _unwrapped, _stable_log, _never_zero], logp)


def _undrawn(node: Any, inputs: list[Any]) -> Any:
    """A mixture's density asks for the shapes of its parts, which must not be drawn for that."""
    if not isinstance(node.op, _Shape) or not is_distribution(inputs[0]):
        return None
    return _rebuilt(pm.distributions.distribution.support_point(inputs[0]), _undrawn).shape


def _inner_graph(op: Any, inputs: list[Any]) -> list[Any]:
    if hasattr(op.fgraph, "bind"):  # PyTensor 3 freezes it
        return op.fgraph.bind(dict(zip(op.fgraph.inputs, inputs)))
    return _graph.clone_replace(op.inner_outputs, dict(zip(op.inner_inputs, inputs)))


def _unwrapped(node: Any, inputs: list[Any]) -> Any:
    """PyTensor 3 wraps such functions as logsumexp, which hides them from vectorising."""
    if not isinstance(node.op, pytensor.compile.builders.OpFromGraph) or len(node.outputs) > 1:
        return None
    return _rebuilt(_inner_graph(node.op, inputs)[0], _unwrapped)


def impossible_outside(logp: Any) -> Any:
    """Minus infinity, and not an exception, where a parameter is outside its range."""

    def replacement(node: Any, inputs: list[Any]) -> Any:
        if not isinstance(node.op, pm.logprob.utils.CheckParameterValue):
            return None
        conditions = [each for given in inputs[1:] for each in _conditions(given)]
        return pt.switch(functools.reduce(pt.and_, conditions), inputs[0], -np.inf)

    return _rebuilt(logp, replacement)


def without_checks(logp: Any) -> Any:
    """For a density whose parameters are known to be in range."""

    def replacement(node: Any, inputs: list[Any]) -> Any:
        return inputs[0] if isinstance(node.op, pm.logprob.utils.CheckParameterValue) else None

    return _rebuilt(logp, replacement)


def _rebuilt(output: Any, replacement: Callable[[Any, list[Any]], Any]) -> Any:
    """A graph with some nodes replaced, which shares all that does not depend on them."""
    new: dict[Any, Any] = {}

    def visit(variable: Any) -> Any:
        if variable not in new and (node := variable.owner) is not None:
            inputs = [visit(given) for given in node.inputs]
            if (replaced := replacement(node, inputs)) is not None:
                new[variable] = replaced
            elif any(now is not before for now, before in zip(inputs, node.inputs)):
                new.update(zip(node.outputs, node.op.make_node(*inputs).outputs))
            else:
                new[variable] = variable
        return new.get(variable, variable)

    return visit(output)


def _applies(variable: Any, *kinds: type) -> bool:
    return variable.owner is not None and isinstance(
        getattr(variable.owner.op, "scalar_op", None), kinds
    )


def _stable_log(node: Any, inputs: list[Any]) -> Any:
    is_log, is_log1p = (_applies(node.outputs[0], kind) for kind in (_scalar.Log, _scalar.Log1p))
    if not (is_log or is_log1p) or (inner := inputs[0].owner) is None:
        return None
    if is_log and _applies(inputs[0], _scalar.Exp):
        return inner.inputs[0]
    if is_log and _applies(inputs[0], _scalar.Sigmoid):
        return -pt.softplus(-inner.inputs[0])
    if is_log and isinstance(inner.op, pt.math.Sum) and _applies(inner.inputs[0], _scalar.Exp):
        terms = inner.inputs[0].owner.inputs[0]  # those of a mixture
        top = pytensor.gradient.disconnected_grad(terms.max(inner.op.axis, keepdims=True))
        top = pt.switch(pt.isinf(top), 0.0, top)
        return pt.log(pt.exp(terms - top).sum(inner.op.axis)) + top.sum(inner.op.axis)
    from_one = is_log and _applies(inputs[0], _scalar.Sub) and _is_constant(inner.inputs[0], 1)
    negated = is_log1p and _applies(inputs[0], _scalar.Neg)
    if (from_one or negated) and _applies(inner.inputs[-1], _scalar.Sigmoid):
        return -pt.softplus(inner.inputs[-1].owner.inputs[0])
    return None


def _never_zero(node: Any, inputs: list[Any]) -> Any:
    """The binomial asks whether p or 1 - p is zero, which a sigmoid is only by rounding."""
    if not (_applies(node.outputs[0], _scalar.EQ) and _is_constant(inputs[1], 0)):
        return None
    chance = inputs[0]
    if _applies(chance, _scalar.Sub) and _is_constant(chance.owner.inputs[0], 1):
        chance = chance.owner.inputs[1]
    if not _applies(chance, _scalar.Sigmoid):
        return None
    return pt.eq(chance.owner.inputs[0], -np.inf if chance is inputs[0] else np.inf)


def _is_constant(variable: Any, value: float) -> bool:
    while variable.owner is not None and isinstance(variable.owner.op, pt.elemwise.DimShuffle):
        variable = variable.owner.inputs[0]
    return isinstance(variable, _graph.Constant) and bool(np.all(variable.data == value))


def _conditions(variable: Any) -> list[Any]:
    """The separate truths that a check has gathered into one."""
    op = None if variable.owner is None else variable.owner.op
    gathers = isinstance(op, pt.math.All) and isinstance(
        getattr(variable.owner.inputs[0].owner, "op", None), pt.basic.MakeVector
    )
    if gathers or isinstance(op, pt.basic.ScalarFromTensor | pt.basic.MakeVector):
        return [each for given in variable.owner.inputs for each in _conditions(given)]
    return [pt.as_tensor_variable(variable)]


def independent_of(outputs: list[Any], variable: Any, data: list[Any]) -> list[Any]:
    """The last float arrays on the way to the outputs that need the data, but not the variable."""
    varies, from_data = {variable}, set(data)
    found: dict[Any, None] = {}
    for node in _graph.FunctionGraph(outputs=outputs, clone=False).toposort():
        if varies.intersection(node.inputs):
            varies.update(node.outputs)
            found |= {v: None for v in node.inputs if v in from_data and v.owner is not None}
        elif from_data.intersection(node.inputs):
            from_data.update(node.outputs)
    return [v for v in found if getattr(v, "ndim", 0) == 1 and v.dtype == "float64"]
