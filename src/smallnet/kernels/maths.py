"""exp, log and tanh on whole vectors. tests/test_maths.py holds each to its error bound."""

import math
from collections.abc import Sequence

from smallnet.jit.trace import INT32
from smallnet.jit.values import Value, at_least, at_most, constant, where

# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = -2.1219444005469058e-4

# tanh(x) / x as a ratio of polynomials in x², fitted for the least relative error (2.4e-8) up to 9.1.
_TANH_ABOVE = (1.0, 0.133775011, 0.00349129204, 2.05341216e-05, 1.32429056e-08)
_TANH_BELOW = (1.0, 0.467108213, 0.0258609203, 0.000327842375, 7.73248165e-07)
_TANH_FITTED_TO = 9.1


def _format(x: Value) -> tuple[int, int]:
    """The number of fraction bits, and the exponent's bias."""
    return (23, 127) if x.type.bits == 32 else (52, 1023)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = constant(coefficients[-1], x.type)
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _split_exp(x: Value) -> tuple[Value, Value]:
    """(2ⁿ, q) with eˣ = 2ⁿ·(1 + q). At the low end 2ⁿ is zero."""
    fraction_bits, bias = _format(x)
    x = at_most(at_least(x, -bias * math.log(2)), (bias + 0.49) * math.log(2))
    rounder = 1.5 * 2**fraction_bits + bias  # adding it leaves the biased exponent in the low bits
    rounded = x * (1 / math.log(2)) + rounder
    n = rounded - rounder
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    terms = 7 if x.type.bits == 32 else 13
    q = r * _polynomial(r, [1 / math.factorial(k) for k in range(1, terms + 1)])
    return (rounded.reinterpret() << fraction_bits).reinterpret(), q


def exp(x: Value) -> Value:
    """eˣ. It levels off near the largest finite number, so sums of a few results stay meaningful."""
    power, q = _split_exp(x)
    return power * (q + 1)


def expm1(x: Value) -> Value:
    """eˣ − 1, accurate near zero too."""
    power, q = _split_exp(x)
    return power * q + (power - 1)


def log(x: Value) -> Value:
    """The natural logarithm: −∞ at zero and NaN below it."""
    fraction_bits, _ = _format(x)
    # x = 2ⁿ·m with m in [√½, √2), and ln m = 2·atanh(s).
    bits, root_half = x.reinterpret(), constant(math.sqrt(0.5), x.type).reinterpret()
    one = constant(1, x.type).reinterpret()
    exponent = ((bits + (one - root_half)) >> fraction_bits) - (one >> fraction_bits)
    m = (bits - (exponent << fraction_bits)).reinterpret()
    n, s = exponent.to(INT32).to(x.type), (m - 1) / (m + 1)
    terms = 5 if x.type.bits == 32 else 11
    result = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(terms)]) + n * _LN2_LOW + n * _LN2_HIGH
    return where(x > 0, where(x < math.inf, result, x), where(x.equals(0), -math.inf, math.nan))


def tanh(x: Value) -> Value:
    if x.type.bits == 64:
        growth = expm1(at_most(x + x, 80))
        return growth / (growth + 2)
    square = at_most(x * x, _TANH_FITTED_TO**2)  # past this the ratio is constant, and the result is cut at ±1
    return at_most(at_least(x * _polynomial(square, _TANH_ABOVE) / _polynomial(square, _TANH_BELOW), -1), 1)


def sigmoid(x: Value) -> Value:
    return 1 / (1 + exp(-x))


def sign(x: Value) -> Value:
    return where(x > 0, 1, 0) - where(x < 0, 1, 0)
