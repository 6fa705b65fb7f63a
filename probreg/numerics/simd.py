"""An exponential for any processor's vector units. NumPy's is five times slower without AVX-512.

It is a few dozen instructions, which LLVM assembles in milliseconds on first use. The same loop
in Numba would make a first fit wait over a second.
"""

import ctypes
import functools
import math
import threading
from typing import Any

import numpy as np

from probreg.arrays import Array

ROUNDER = 1.5 * 2.0**52  # added to a number, it leaves the nearest whole one in the last bits
LOG2_HIGH, LOG2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))

_LANES = 16  # several registers' worth, so that one's wait is another's turn
_FEWEST = 8192  # below this the call costs more than it saves
_LOWEST, _HIGHEST = -746.0, 710.0  # past these the answer is zero, or infinite
_lock = threading.Lock()


def exp_in_place(values: Array) -> Array:
    """Within an ulp or two of ``np.exp``, infinities and NaN included."""
    if values.size < _FEWEST or values.dtype != np.float64 or not values.flags.c_contiguous:
        return np.exp(values, out=values)
    with _lock:
        function, _ = _assembled()
    vectors, flat = values.size // _LANES, values.reshape(-1)
    function(flat.ctypes.data, vectors)
    rest = flat[vectors * _LANES :]
    np.exp(rest, out=rest)
    return values


@functools.cache
def _assembled() -> tuple[Any, Any]:
    """The function, and the engine that owns its code."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # Without 512-bit units, so that benchmarks on a server hold for a laptop.
    features = binding.get_host_cpu_features().flatten().replace("+avx512", "-avx512")
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(), features=features, jit=True
    )
    module = binding.parse_assembly(str(_loop()), binding.create_context())
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
    return signature(engine.get_function_address("exp_in_place")), engine


def _loop() -> Any:
    """A module whose one function takes an address, and a number of vectors above zero."""
    from llvmlite import ir

    vector, count = ir.VectorType(ir.DoubleType(), _LANES), ir.IntType(64)
    module = ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [vector.as_pointer(), count])
    function = ir.Function(module, signature, "exp_in_place")
    start, vectors = function.args
    entry, body, end = (function.append_basic_block() for _ in range(3))
    ir.IRBuilder(entry).branch(body)
    ir.IRBuilder(end).ret_void()

    code = ir.IRBuilder(body)
    position = code.phi(count)
    address = code.gep(start, [position])
    code.store(_exp(code, code.load(address, align=8)), address, align=8)
    following = code.add(position, count(1))
    position.add_incoming(count(0), entry)
    position.add_incoming(following, body)
    code.cbranch(code.icmp_signed("<", following, vectors), body, end)
    return module


def _exp(code: Any, x: Any) -> Any:
    """With x = k log 2 + r, the series for exp(r) times 2 to the k."""
    from llvmlite import ir

    reals, wholes = x.type, ir.VectorType(ir.IntType(64), _LANES)
    fused = ir.Function(
        code.module, ir.FunctionType(reals, [reals] * 3), f"llvm.fmuladd.v{_LANES}f64"
    )

    def times_plus(*three: Any) -> Any:
        return code.call(fused, [reals(v) if isinstance(v, float) else v for v in three])

    for past, end in (("<", reals(_LOWEST)), (">", reals(_HIGHEST))):
        x = code.select(code.fcmp_ordered(past, x, end), end, x)
    shifted = times_plus(x, 1 / math.log(2), ROUNDER)
    k = code.fsub(shifted, reals(ROUNDER))
    r = times_plus(k, -LOG2_LOW, times_plus(k, -LOG2_HIGH, x))
    series = EXP_SERIES[-1]
    for coefficient in reversed(EXP_SERIES[:-1]):
        series = times_plus(series, r, coefficient)
    # In two halves, since 2 to the k alone may overflow where the product does not.
    biased = code.add(code.bitcast(shifted, wholes), wholes(2 * 1023))
    half = code.lshr(biased, wholes(1))
    for exponent in (half, code.sub(biased, half)):
        series = code.fmul(series, code.bitcast(code.shl(exponent, wholes(52)), reals))
    return series
