"""Prints the table of accuracy_test.cpp: `make_table.py [POINTS] [SEED] > table.txt`. It needs mpmath.

A line has a function, how often it is differentiated by each argument, the arguments, and the true result.
"""

import itertools
import math
import random
import sys

from mpmath import mp


def fraction(numerator):
    """1 / (1 + n(1) / (1 + n(2) / ...)), for the parameters at which mpmath's own series do not converge."""
    c, d, product = mp.one, mp.zero, mp.one
    for m in itertools.count(1):
        n = numerator(m)
        c, d = 1 + n / c, 1 / (1 + n * d)
        product *= c * d
        if m % 2 == 1 and abs(c * d - 1) < 1000 * mp.eps:
            return 1 / product


def gamma_density(a, x):
    return mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))


def lbeta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def beta_density(a, b, x):
    return mp.exp((a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - lbeta(a, b))


def gamma_lower(a, x):
    if a < 1000:
        return x / a * gamma_density(a, x) * mp.hyp1f1(1, a + 1, x)
    ratio = fraction(lambda m: (-a - m // 2 if m % 2 else m // 2) * x / (a + m - 1) / (a + m))
    return x / a * gamma_density(a, x) * ratio


def gamma_upper(a, x):
    if a < 1000:
        return mp.gammainc(a, x, regularized=True)
    return gamma_density(a, x) * fraction(lambda m: ((m + 1) // 2 - a if m % 2 else mp.mpf(m // 2)) / x)


def beta_lower(a, b, x):
    if a + b < 100:
        return mp.betainc(a, b, 0, x, regularized=True)

    def numerator(m):
        k = m // 2
        return (-(a + k) * (a + b + k) if m % 2 else k * (b - k)) * x / (a + m - 1) / (a + m)

    return x * (1 - x) / a * beta_density(a, b, x) * fraction(numerator)


def differences(function, at, orders, scales):
    """Central differences, with steps of 1e-12 of the scales."""
    total = 0
    steps = [mp.mpf(scale) / 10**12 for scale in scales]
    for ks in itertools.product(*(range(n + 1) for n in orders)):
        weight = mp.fprod((-1) ** k * math.comb(n, k) / h**n for k, n, h in zip(ks, orders, steps))
        total += weight * function(*(x + (n / 2 - k) * h for x, k, n, h in zip(at, ks, orders, steps)))
    return total


def erfcx(x):
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi) if x > 100 else mp.exp(x * x) * mp.erfc(x)


def log_ndtr(x):
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2 if x < 0 else mp.log1p(-mp.ncdf(-x))


def ndtri(p):
    if p > 0.5:
        return -ndtri(1 - p)
    x = -mp.sqrt(-2 * mp.log(2 * p))
    while abs(step := mp.log(mp.ncdf(x) / p) * mp.ncdf(x) / mp.npdf(x)) > 1000 * mp.eps:
        x -= step
    return x


UNARY = {
    "ndtr": lambda x: mp.ncdf(x),
    "log_ndtr": log_ndtr,
    "ndtri": ndtri,
    "erfinv": mp.erfinv,
    "erfcx": erfcx,
    "logit": lambda x: mp.log(x / (1 - x)),
    "sinc": mp.sincpi,
    "i0e": lambda x: mp.besseli(0, x) * mp.exp(-abs(x)),
    "i1e": lambda x: mp.besseli(1, x) * mp.exp(-abs(x)),
}


def truth(name, orders, at):
    spreads = [abs(math.log10(abs(x))) for x in at]
    # Differences and complements cancel as the arguments get tiny or huge, except in these two.
    lost = 0 if name in ("ndtri", "logit") else sum((n + 2) * spread for n, spread in zip(orders, spreads))
    with mp.workdps(int(40 + 13 * sum(orders) + lost)):
        at = [mp.mpf(x) for x in at]
        scales = [min(abs(x), 1) for x in at]
        if name in ("ndtri", "erfinv", "logit", "betainc"):
            scales[-1] = min(scales[-1], 1 - abs(at[-1]))
        if name == "xlog1py":
            return differences(lambda a, b: a * mp.log1p(b), at, orders, [scales[0], min(scales[1], 1 + at[1])])
        if name == "ndtr" and at[0] > 0 and orders[0] > 0:
            return -((-1) ** orders[0]) * truth(name, orders, [-float(at[0])])
        if name in UNARY or name == "lbeta":
            return differences(UNARY.get(name, lbeta), at, orders, scales)

        if name == "betainc":
            density, lower, upper = beta_density, beta_lower, lambda a, b, x: beta_lower(b, a, 1 - x)
            is_lower = at[2] < (at[0] + 1) / (at[0] + at[1] + 2)
        else:
            density, lower, upper, is_lower = gamma_density, gamma_lower, gamma_upper, at[1] < at[0] + 1
        scales[-1] /= max(1, min(at[:-1]))
        if orders[-1] > 0:
            result = differences(density, at, [*orders[:-1], orders[-1] - 1], scales)
            return -result if name == "gammaincc" else result
        result = differences(lower if is_lower else upper, at, orders, scales)
        return result if is_lower != (name == "gammaincc") else (0 if any(orders) else 1) - result


def draw(name, source):
    """A point, with three digits where no more are needed."""
    pick = source.choice

    def size(low, high):
        return float(f"{10 ** source.uniform(low, high):.3g}")

    def parameter():
        return pick([size(-1, 1), size(0, 2.3), size(-4, 4), size(3, 10), size(-20, 0), source.randint(1, 70)])

    def deviations():
        return pick([-1, 1]) * pick([size(-2, 0.5), source.uniform(0, 37)])

    def probability():
        return pick([source.random(), size(-30, 0), size(-300, 0), 1 - size(-15.9, 0), 0.5 + size(-15, -1)])

    if name in ("ndtri", "logit"):
        return [probability()]
    if name == "erfinv":
        return [pick([-1, 1]) * probability()]
    if name == "sinc":
        return [pick([size(-1, 1), size(-60, 0), -size(0, 15) - 0.25, source.randint(-99, 99) + size(-13, -1)])]
    if name in UNARY:
        far = size(1, 1.58) if name == "ndtr" else pick([size(1, 3), size(2, 100)])
        x = pick([-1, 1]) * pick([size(-1, 1), size(0, 1.6), size(-30, 0), far])
        return [min(x, 38) if name == "log_ndtr" else max(x, -26) if name == "erfcx" else x]
    if name == "xlog1py":
        return [deviations(), pick([size(-100, 100), -probability()])]
    a, b = parameter(), parameter()
    if name == "lbeta":
        return source.sample([a, pick([b, size(10, 300), size(-100, 0)])], 2)
    if name != "betainc":
        around_mean = a + deviations() * math.sqrt(a)
        return [a, pick([around_mean] * 2 + [size(-1, 2.9), a * size(-1, 1), size(-300 / (1 + a), 0)])]
    if source.random() < 0.1:
        b = size(10, 60)
    mean, deviation = a / (a + b), math.sqrt(a * b / (a + b + 1)) / (a + b)
    around_mean = mean + deviations() * deviation
    return [a, b, pick([around_mean] * 3 + [probability(), size(-1, 2.9) / b, 1 - size(-1, 2.9) / a])]


#: Points that a draw would seldom find.
CHOSEN = {
    "ndtr": [[-37.0]],
    "log_ndtr": [[-40.0], [37.0], [-1e150]],
    "ndtri": [[1e-300]],
    "erfcx": [[-26.0], [1e150]],
    "lbeta": [[1e-200, 1e200], [3.0, 1e300], [1e200, 1e201], [1 + 1e-10, 1 + 3e-10]],
    "gammainc": [[1e8, 1e8], [64.0, 63.5], [1e12, 1e12 - 3.6e7], [2.0, 1e-150]],
    "gammaincc": [[1e-290, 0.5], [1e-290, 3.0], [1e16, 1e16 + 3e9], [0.5, 680.0]],
    "betainc": [[1e-200, 1e-100, 0.3], [2.5, 1e-250, 0.9], [3.0, 1e200, 2e-200], [1e14, 3e14, 0.25 - 5e-7]],
}


def is_inside(name, at):
    if name in ("ndtri", "logit", "erfinv", "betainc") and abs(at[-1]) >= 1:
        return False
    return at[1] > -1 if name == "xlog1py" else name in UNARY or min(at) > 0


def lines(name, points, source):
    drawn = (draw(name, source) for _ in itertools.count())
    for at in [*CHOSEN.get(name, []), *itertools.islice((at for at in drawn if is_inside(name, at)), points)]:
        every = list(itertools.product(range(4), repeat=len(at)))
        higher = [source.choice([orders for orders in every if sum(orders) == total]) for total in (2, 3)]
        for orders in [orders for orders in every if sum(orders) < 2] + higher:
            if name == "xlog1py" and orders[0] > 1:
                continue
            result = truth(name, orders, at)
            if 1e-305 < abs(result) < 1e305:
                yield " ".join([name, "".join(map(str, orders)), *map(repr, at), repr(float(result))])


def main(points=12, seed=1):
    for name in [*UNARY, "xlog1py", "lbeta", "gammainc", "gammaincc", "betainc"]:
        more = {"gammainc": 3, "gammaincc": 3, "betainc": 6, "lbeta": 2}.get(name, 1)
        for line in lines(name, points * more, random.Random(f"{name} {seed}")):
            print(line, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
