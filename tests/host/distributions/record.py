"""Writes recorded.txt: values and gradients from the textbook formulas, in mpmath with hundreds of digits.

A line is: family, function, the parameters and the value, "=", the result, and its derivative by each of those that is
no count. Ordinary points are also held against SciPy, which confirms what each parameter means.
"""

import itertools
from pathlib import Path

import mpmath as mp
from scipy import special, stats

mp.mp.dps = 400
FUNCTIONS = ("log_prob", "cdf", "sf", "log_cdf", "log_sf")
DISCRETE = ("Bernoulli", "Poisson", "NegativeBinomial")
lgamma = mp.loggamma


def sigmoid(t):
    return 1 / (1 + mp.exp(-t))


def normal_tails(z):
    return mp.ncdf(z), mp.ncdf(-z)


def gamma_tails(a, x):
    log_term = a * mp.log(x) - x - lgamma(a)
    if x > a and log_term < -500:
        # The asymptotic series has hundreds of digits here.
        term = total = mp.mpf(1)
        for n in itertools.takewhile(lambda n: abs(term) > 1e-150, itertools.count(1)):
            term *= (a - n) / x
            total += term
        upper = mp.exp(log_term) / x * total
        return 1 - upper, upper
    lower = mp.exp(log_term) / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
    return lower, 1 - lower


def log_beta_term(a, b, x, y):
    return a * mp.log(x) + b * mp.log(y) + lgamma(a + b) - lgamma(a) - lgamma(b)


def beta_tails(a, b, x, y):
    # The series of the smaller share is the quicker, but its complement must stay within the digits at hand.
    is_far = log_beta_term(a, b, x, y) < -500
    if (x * b > y * a) if is_far else (x > y):
        return beta_tails(b, a, y, x)[::-1]
    term = total = mp.mpf(1)
    for n in itertools.takewhile(lambda n: term > mp.eps * total, itertools.count()):
        term *= (a + b + n) / (a + 1 + n) * x
        total += term
    lower = mp.exp(log_beta_term(a, b, x, y)) / a * total
    return lower, 1 - lower


def normal(loc, scale, x):
    z = (x - loc) / scale
    return -z * z / 2 - mp.log(scale * mp.sqrt(2 * mp.pi)), lambda: normal_tails(z)


def log_normal(loc, scale, x):
    density, tails = normal(loc, scale, mp.log(x))
    return density - mp.log(x), tails


def student_t(df, loc, scale, x):
    z = (x - loc) / scale

    def tails():
        beyond = beta_tails(df / 2, mp.mpf(0.5), df / (df + z * z), z * z / (df + z * z))[0] / 2 if z else mp.mpf(0.5)
        return (beyond, 1 - beyond) if z < 0 else (1 - beyond, beyond)

    peak = lgamma((df + 1) / 2) - lgamma(df / 2) - mp.log(scale * mp.sqrt(df * mp.pi))
    return peak - (df + 1) / 2 * mp.log1p(z * z / df), tails


def gamma(a, rate, x):
    return a * mp.log(rate) + (a - 1) * mp.log(x) - rate * x - lgamma(a), lambda: gamma_tails(a, rate * x)


def beta(a, b, x):
    return log_beta_term(a, b, x, 1 - x) - mp.log(x * (1 - x)), lambda: beta_tails(a, b, x, 1 - x)


def bernoulli(p, q, k):
    return mp.log(p if k else q), lambda: (q, p)


def poisson(rate, k):
    return k * mp.log(rate) - rate - lgamma(k + 1), lambda: gamma_tails(k + 1, rate)[::-1]


def negative_binomial(r, p, q, k):
    ways = lgamma(k + r) - lgamma(r) - lgamma(k + 1)
    return ways + r * mp.log(q) + k * mp.log(p), lambda: beta_tails(r, k + 1, q, p)


# Each has its formula, and SciPy's distribution.
FAMILIES = {
    "Normal": (normal, stats.norm),
    "LogNormal": (log_normal, lambda loc, scale: stats.lognorm(scale, scale=float(mp.exp(loc)))),
    "StudentT": (student_t, stats.t),
    "Exponential": (lambda rate, x: gamma(mp.mpf(1), rate, x), lambda rate: stats.expon(scale=1 / rate)),
    "Gamma": (gamma, lambda a, rate: stats.gamma(a, scale=1 / rate)),
    "Beta": (beta, stats.beta),
    "Bernoulli": (lambda p, k: bernoulli(p, 1 - p, k), stats.bernoulli),
    "BernoulliLogits": (
        lambda t, k: bernoulli(sigmoid(t), sigmoid(-t), k),
        lambda t: stats.bernoulli(special.expit(t)),
    ),
    "Poisson": (poisson, stats.poisson),
    "NegativeBinomial": (lambda r, p, k: negative_binomial(r, p, 1 - p, k), lambda r, p: stats.nbinom(r, 1 - p)),
    "NegativeBinomialLogits": (
        lambda r, t, k: negative_binomial(r, sigmoid(t), sigmoid(-t), k),
        lambda r, t: stats.nbinom(r, special.expit(-t)),
    ),
}

# The first point of each family is the ordinary one. These are recorded for every function.
POINTS = {
    "Normal": [(0.5, 2, -0.7), (0, 1, 40), (3, 1e-3, 2.97), (0, 1, -1e5)],
    "LogNormal": [(0.3, 0.8, 2.1), (0, 1, 1e-300), (2, 30, 1e300)],
    "StudentT": [(3.5, 0.2, 1.5, -1.1), (4, 0, 1, 0), (4, 0, 1, 0.02), (1, 0, 1, 1e200), (1e-3, 0, 1, -1e250),
                 (30, 0, 1, -1e15), (1e4, 0, 1, 2), (1e4, 0, 1, -60), (2e4, 0, 1, 4)],
    "Exponential": [(1.7, 0.4), (2, 1e-200), (3, 30), (3, 1e4)],
    "Gamma": [(2.5, 1.5, 0.9), (1, 2, 1e-20), (1e-8, 1, 0.3), (0.01, 1, 1e-300), (3, 2, 1000), (50, 1, 1e-9),
              (1e4, 3, 3400), (1e4, 1, 8000), (1e4, 1, 15000)],
    "Beta": [(2.5, 1.5, 0.3), (1, 3, 1e-30), (0.01, 0.02, 1 - 2**-53), (0.5, 1e12, 1e-12), (0.5, 1e12, 2e-11),
             (40, 1e9, 7e-8), (3e3, 5e3, 0.39), (3e3, 5e3, 0.1), (2, 900, 0.75), (1e-6, 2, 5e-4)],
    "Bernoulli": [(0.3, 0), (1e-300, 0), (1 - 2**-53, 0)],
    "BernoulliLogits": [(0.4, 0), (800, 0), (-800, 0), (-40, 0), (40, 0)],
    "Poisson": [(3.5, 2), (1e-200, 0), (1e-200, 3), (2000, 0), (2, 500), (1e4, 10100), (25, 10)],
    "NegativeBinomial": [(3.5, 0.4, 4), (2, 1e-200, 0), (2, 1e-200, 3), (1e-6, 0.9, 2), (2e3, 0.6, 3100),
                         (5, 0.5, 2000), (1e12, 3e-12, 1), (0.3, 1 - 2**-40, 1e13)],
    "NegativeBinomialLogits": [(3.5, -0.4, 4), (2, 800, 3), (1e-3, 800, 3), (2, -800, 0), (2, -800, 3), (20, 30, 1e14)],
}
DENSITY_POINTS = {
    "StudentT": [(1e8, 0, 1, 1.5), (1e15, 0, 2, -7), (1e100, 0, 1, 0.3), (1e-100, 0, 1, 2)],
    "Gamma": [(1e12, 1, 1e12 + 1), (1e15, 0.3, 3.3333334e15), (1e-300, 1, 2), (20, 1e-200, 1e-200), (1e300, 2, 1e299)],
    "Beta": [(1e12, 3e12, 0.2500001), (1e15, 1e15, 0.5), (1e-200, 1e-100, 0.3), (3, 1e200, 1e-200)],
    "Bernoulli": [(0.3, 1), (1e-300, 1)],
    "BernoulliLogits": [(0.4, 1), (800, 1), (-800, 1), (40, 1)],
    "Poisson": [(1e15 + 1, 1e15), (1e15, 1e15 + 3e7), (1e12, 0), (1, 1e15), (1e300, 12)],
    "NegativeBinomial": [(1e15, 3e-15, 5), (1e12, 0.25, 333334e6), (1e-200, 0.5, 7)],
    "NegativeBinomialLogits": [(1e15, -33, 20), (1e12, 0, 1e12)],
}


def results(family, point, functions):
    density, tails = FAMILIES[family][0](*point)
    found = {"log_prob": density}
    if len(functions) > 1:
        lower, upper = tails()
        found |= {"cdf": lower, "sf": upper, "log_cdf": mp.log(lower), "log_sf": mp.log(upper)}
    return found


def lines(family, point, functions):
    point = [mp.mpf(float(number)) for number in point]
    columns = [results(family, point, functions)]
    for i in range(len(point) - family.startswith(DISCRETE)):
        step = (abs(point[i]) or 1) * mp.mpf(10) ** -45
        ahead, behind = (results(family, [*point[:i], point[i] + h, *point[i + 1:]], functions) for h in (step, -step))
        columns.append({name: (ahead[name] - behind[name]) / (2 * step) for name in functions})
    given = " ".join(repr(float(number)) for number in point)
    for name in functions:
        yield f"{family} {name} {given} = " + " ".join(f"{float(column[name]):.15g}" for column in columns) + "\n"


def hold_against_scipy(family, point):
    frozen = FAMILIES[family][1](*point[:-1])
    density = frozen.logpmf if family.startswith(DISCRETE) else frozen.logpdf
    ours = results(family, [mp.mpf(number) for number in point], FUNCTIONS)
    for name, theirs in zip(FUNCTIONS, (density, frozen.cdf, frozen.sf, frozen.logcdf, frozen.logsf)):
        assert mp.almosteq(ours[name], theirs(point[-1]), 1e-13), (family, name)


def main():
    with open(Path(__file__).with_name("recorded.txt"), "w", encoding="utf-8") as table:
        for family, points in POINTS.items():
            hold_against_scipy(family, points[0])
            for point in points:
                table.writelines(lines(family, point, FUNCTIONS))
            for point in DENSITY_POINTS.get(family, []):
                table.writelines(lines(family, point, FUNCTIONS[:1]))


if __name__ == "__main__":
    main()
