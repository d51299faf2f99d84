/* A second table of operators for zoo.h, from physics, signals, geometry, statistics, finance and numerics.
 * Many are faulty on purpose, so copy nothing from here: answers.tsv says which, and how.
 *
 * Throughout, x (or a, b, c) is the input, y the output, g the gradient of the output, and da, db, dc the gradients
 * of the inputs. The first input has m rows of n elements, and the second has k elements in all. */
#include "zoo.h"

/* The formatter cannot lay out statements that are arguments of a macro. */
/* clang-format off */

#include <math.h>
#include <stdlib.h>

#define PI 3.14159265358979323846
#define FOR(i, n) for (int64_t i = 0; i < (n); i++)

static int64_t count(const zoo_array *x) {
  int64_t total = 1;
  FOR(i, x->rank) total *= x->shape[i];
  return total;
}

/* FORWARD and BACKWARD define a function over `inputs` arrays of T, with the names above in scope. */
#define VIEW(T, inputs)                                                                                   \
  const T *a = in[0].data, *b = in[1 % inputs].data, *c = in[2 % inputs].data;                            \
  const int64_t n = in[0].shape[in[0].rank - 1], m = count(in) / n, k = count(&in[1 % inputs]);           \
  (void)a, (void)b, (void)c, (void)m, (void)k
#define FORWARD(name, T, inputs, ...)                                                                     \
  static void name##_forward(const zoo_array *in, zoo_array *out) {                                       \
    VIEW(T, inputs);                                                                                      \
    T *y = out->data;                                                                                     \
    __VA_ARGS__                                                                                           \
  }
#define BACKWARD(name, T, inputs, ...)                                                                    \
  static void name##_backward(const zoo_array *in, const zoo_array *out, const zoo_array *grad_out,       \
                              zoo_array *grad_in) {                                                       \
    VIEW(T, inputs);                                                                                      \
    T *y = out->data, *g = grad_out->data;                                                                \
    T *da = grad_in[0].data, *db = grad_in[1 % inputs].data, *dc = grad_in[2 % inputs].data;              \
    (void)y, (void)db, (void)dc;                                                                          \
    __VA_ARGS__                                                                                           \
  }

/* Pointwise operators: the value and the slopes as expressions in x (or u and v) and the result r. */
#define VALUE(name, T, e) FORWARD(name, T, 1, FOR(i, n) { const T x = a[i]; y[i] = (e); })
#define SLOPE(name, T, e) \
  BACKWARD(name, T, 1, FOR(i, n) { const T x = a[i], r = y[i]; (void)x, (void)r; da[i] = g[i] * (e); })
#define VALUE2(name, T, e) FORWARD(name, T, 2, FOR(i, n) { const T u = a[i], v = b[i]; y[i] = (e); })
#define SLOPE2(name, T, du, dv)                                                                           \
  BACKWARD(name, T, 2, FOR(i, n) {                                                                        \
    const T u = a[i], v = b[i], r = y[i];                                                                 \
    (void)u, (void)v, (void)r;                                                                            \
    da[i] = g[i] * (du), db[i] = g[i] * (dv);                                                             \
  })

static void same(const zoo_array *in, zoo_array *out) {
  out->rank = in[0].rank;
  FOR(i, in[0].rank) out->shape[i] = in[0].shape[i];
}
static void scalar(const zoo_array *in, zoo_array *out) { (void)in, out->rank = 0; }
static void per_row(const zoo_array *in, zoo_array *out) { out->rank = 1, out->shape[0] = in[0].shape[0]; }

static void clear(double *x, int64_t n) { FOR(i, n) x[i] = 0; }
static double sign(double x) { return (x > 0) - (x < 0); }
static double sq(double x) { return x * x; }
static double normal_cdf(double x) { return erfc(-x / sqrt(2)) / 2; }
static double normal_pdf(double x) { return exp(-x * x / 2) / sqrt(2 * PI); }

/* The first of the largest of s * x. */
static int64_t extreme(const double *x, int64_t n, double s) {
  int64_t best = 0;
  FOR(i, n) if (s * x[i] > s * x[best]) best = i;
  return best;
}

/* ---- physics ---- */

VALUE(arrhenius, double, exp(-6000 / x))
SLOPE(arrhenius_1, double, r * 6000 / x / x)

VALUE(beam, float, expf(-2 * x * x))
SLOPE(beam_1, float, -4 * x * r)

VALUE(casimir, double, -1.3e-27 / pow(x, 4))
SLOPE(casimir_1, double, -3 * r / x)
SLOPE(casimir_2, double, -4 * r / x)

VALUE2(clock_rate, double, sin(u) + 3e-9 * v * v)
SLOPE2(clock_rate_1, double, cos(u), 6e-9 * v)
SLOPE2(clock_rate_2, double, cos(u), 6e-9 * fabs(v))

VALUE(doppler, float, 440 * 343 / (343 - x) - 440)
SLOPE(doppler_1, float, 440 * 343 / ((343 - x) * (343 - x)))

VALUE(drag, double, -0.6 * x * fabs(x))
SLOPE(drag_1, double, 2 * r / x)

VALUE(fermi, float, 1 / (expf(x / 0.25f) + 1))
SLOPE(fermi_1, float, -4 * expf(4 * x) * r * r)
SLOPE(fermi_2, float, -4 * expf(-4 * fabsf(x)) / powf(1 + expf(-4 * fabsf(x)), 2))

VALUE(kinetic, double, 1 / sqrt(1 - x * x) - 1)
SLOPE(kinetic_1, double, x / pow(1 - x * x, 1.5))

VALUE(langevin, double, fabs(x) < 0.03 ? x / 3 - pow(x, 3) / 45 + 2 * pow(x, 5) / 945 : 1 / tanh(x) - 1 / x)
SLOPE(langevin_1, double, fabs(x) < 0.03 ? 1. / 3 - x * x / 15 + 2 * pow(x, 4) / 189 : 1 / sq(x) - 1 / sq(sinh(x)))
SLOPE(langevin_2, double, fabs(x) < 0.03 ? 1. / 3 - x * x / 45 + 2 * pow(x, 4) / 945 : 1 / sq(x) - 1 / sq(sinh(x)))

VALUE(lens, double, 0.05 * x / (x - 0.05))
SLOPE(lens_1, double, -sq(0.05 / (x - 0.05)))

VALUE(planck, double, x * x * x / expm1(x))
SLOPE(planck_1, double, x * x * (3 - x * exp(x) / expm1(x)) / expm1(x))
SLOPE(planck_2, double, r * (3 / x + 1 / expm1(-x)))

VALUE(radiance, double, 5.670374e-8 * pow(x + 273.15, 4))
SLOPE(radiance_1, double, 4 * r / (x + 273.16))

VALUE(julian_day, double, 2451545 + (x + 7 * sin(x / 5)) / 86400)
SLOPE(julian_day_1, double, (1 + 1.4 * cos(x / 5)) / 86400)

/* ---- signals ---- */

VALUE(deadband, double, x > 1 ? x - 1 : x < -1 ? x + 1 : 0)
SLOPE(deadband_1, double, fabs(x) > 1 ? 1 : x == 1 ? 0.3 : x == -1 ? 0.9 : 0)

VALUE(decibel, double, 20 * log10(x))
SLOPE(decibel_1, double, 8.686 / x)

VALUE(fold, double, acos(cos(3 * x)))
SLOPE(fold_1, double, 3 * sign(sin(3 * x)))

VALUE(mu_law, float, copysignf(log1pf(255 * fabsf(x)), x) / logf(256))
SLOPE(mu_law_1, float, 255 / (logf(256) * (1 + 255 * fabsf(x))))

VALUE(phase, double, remainder(40 * x + x * x, 2 * PI))
SLOPE(phase_1, double, 40 + 2 * x)

VALUE(srgb, double, x <= 0.0031308 ? 12.92 * x : 1.055 * pow(x, 1 / 2.4) - 0.055)
SLOPE(srgb_1, double, x <= 0.0031308 ? 1 / 12.92 : 1.055 / 2.4 * pow(x, 1 / 2.4 - 1))
SLOPE(srgb_2, double, x <= 0.0031308 ? 12.92 : 1.055 / 2.4 * pow(x, 1 / 2.4 - 1))

VALUE(soft_clip, double, x / sqrt(1 + x * x))
BACKWARD(soft_clip_1, double, 1, FOR(i, n) da[i] = g[i] > 0 ? g[i] / pow(1 + sq(a[i]), 1.5) : 0;)

static float wave_entry(float i) { return sinf(i * (float)(PI / 128)); }
static float wave_step(float i) { return wave_entry(i + 1) - wave_entry(i); }
VALUE(wavetable, float, wave_entry(floorf(256 * x)) + (256 * x - floorf(256 * x)) * wave_step(floorf(256 * x)))
SLOPE(wavetable_1, float, 256 * wave_step(floorf(256 * x)))

FORWARD(lowpass, float, 1, float s = 0; FOR(i, n) y[i] = s = 0.99f * s + 0.01f * a[i];)
BACKWARD(lowpass_1, float, 1, double s = 0; for (int64_t i = n; i--;) s = 0.99f * s + g[i], da[i] = 0.01f * s;)
BACKWARD(lowpass_2, float, 1,
  double s = 0;
  for (int64_t i = n; i--;) s = (i % 256 == 255 ? 0 : 0.99f * s) + g[i], da[i] = 0.01f * s;)

FORWARD(fir, double, 2, clear(y, n); FOR(i, n) FOR(j, k <= i ? k : i + 1) y[i] += b[j] * a[i - j];)
BACKWARD(fir_1, double, 2,
  clear(da, n), clear(db, k);
  FOR(i, n) FOR(j, k <= i ? k : i + 1) da[i - j] += g[i] * b[j], db[j] += g[i] * a[i - j];
  if (k > n) db[k - 1] = db[n - 1];)

FORWARD(gain, double, 2, FOR(i, m) FOR(j, n) y[i * n + j] = a[i * n + j] * sin(b[i % k]);)
BACKWARD(gain_1, double, 2, FOR(i, m) {
  db[i % k] = 0;
  FOR(j, n) da[i * n + j] = g[i * n + j] * sin(b[i % k]), db[i % k] += g[i * n + j] * a[i * n + j] * cos(b[i % k]);
})

FORWARD(hann, double, 1, FOR(i, n) y[i] = a[i] * sq(sin(PI * (i + 0.5) / n));)
BACKWARD(hann_1, double, 1, FOR(i, n) da[i] = g[i] * sq(sin(PI * ((int8_t)i + 0.5) / n));)

FORWARD(emphasis, double, 1, FOR(i, n) y[i] = a[i] - (i ? 0.97 * a[i - 1] : 0);)
BACKWARD(emphasis_1, double, 1, FOR(i, n - 1) g[i] -= 0.97 * g[i + 1]; FOR(i, n) da[i] = g[i];)

FORWARD(swing, double, 1, *y = a[extreme(a, n, 1)] - a[extreme(a, n, -1)];)
BACKWARD(swing_1, double, 1, clear(da, n); da[extreme(a, n, 1)] += *g, da[extreme(a, n, -1)] -= *g;)
BACKWARD(swing_2, double, 1,
  const double top = a[extreme(a, n, 1)], bottom = a[extreme(a, n, -1)];
  FOR(i, n) da[i] = *g * ((a[i] == top) - (a[i] == bottom));)

FORWARD(variation, double, 1, *y = 0; FOR(i, n - 1) *y += fabs(a[i + 1] - a[i]);)
BACKWARD(variation_1, double, 1, clear(da, n); FOR(i, n - 1) {
  const double s = *g * sign(a[i + 1] - a[i]);
  da[i + 1] += s, da[i] -= s;
})

/* ---- geometry ---- */

VALUE(astroid, double, 1 - cbrt(x * x))
SLOPE(astroid_1, double, x == 0 ? 0 : -2 / (3 * cbrt(x)))

VALUE2(cone, double, hypot(u, 2 * v))
SLOPE2(cone_1, double, r == 0 ? 0.6 : u / r, r == 0 ? -1 : 4 * v / r)

VALUE2(chessboard, double, fmax(fabs(u), fabs(v)))
SLOPE2(chessboard_1, double, fabs(u) > fabs(v) ? sign(u) : 0, fabs(v) > fabs(u) ? sign(v) : 0)

/* The slope, along p, of the signed distance to the square with corners at (1, 1) and (-1, -1). */
static double box_slope(double p, double q, double distance) {
  if (distance > 0) return sign(p) * fmax(fabs(p) - 1, 0) / distance;
  return sign(p) * (fabs(p) > fabs(q) ? 1 : fabs(p) == fabs(q) ? 0.5 : 0);
}
VALUE2(box, double, hypot(fmax(fabs(u) - 1, 0), fmax(fabs(v) - 1, 0)) + fmin(fmax(fabs(u), fabs(v)) - 1, 0))
SLOPE2(box_1, double, box_slope(u, v, r), box_slope(v, u, r))

VALUE(sagitta, float, 50 - sqrtf(2500 - x * x))
SLOPE(sagitta_1, float, x / sqrtf(2500 - x * x))

static void cross(const double *p, const double *q, double *r) {
  FOR(j, 3) r[j] = p[(j + 1) % 3] * q[(j + 2) % 3] - p[(j + 2) % 3] * q[(j + 1) % 3];
}
FORWARD(torque, double, 2, FOR(i, m) cross(a + 3 * i, b + 3 * i, y + 3 * i);)
BACKWARD(torque_1, double, 2,
  FOR(i, m) cross(b + 3 * i, g + 3 * i, da + 3 * i), cross(a + 3 * i, g + 3 * i, db + 3 * i);)

FORWARD(area, double, 1,
  *y = 0;
  FOR(i, m) *y += (a[2 * i] * a[(i + 1) % m * 2 + 1] - a[(i + 1) % m * 2] * a[2 * i + 1]) / 2;)
BACKWARD(area_1, double, 1, FOR(i, m) {
  const double *next = a + (i + 1) % m * 2, *last = a + (i + m - 1) % m * 2;
  da[2 * i] = *g * (next[1] - last[1]) / 2, da[2 * i + 1] = *g * (last[0] - next[0]) / 2;
})

static double edge(const double *p) { return hypot(p[2] - p[0], p[3] - p[1]); }
static void add_edges(const double *p, int64_t m, double g, double *dp) {
  FOR(i, m - 1) if (edge(p + 2 * i) > 0) FOR(j, 2) {
    const double s = g * (p[2 * i + 2 + j] - p[2 * i + j]) / edge(p + 2 * i);
    dp[2 * i + 2 + j] += s, dp[2 * i + j] -= s;
  }
}
FORWARD(polyline, double, 1, *y = 0; FOR(i, m - 1) *y += edge(a + 2 * i);)
BACKWARD(polyline_1, double, 1, clear(da, 2 * m), add_edges(a, m, *g, da);)
BACKWARD(polyline_2, double, 1, clear(da, m), add_edges(a, m, *g, da);)

FORWARD(polar, double, 1,
  FOR(i, m) y[2 * i] = a[2 * i] * cos(a[2 * i + 1]), y[2 * i + 1] = a[2 * i] * sin(a[2 * i + 1]);)
BACKWARD(polar_1, double, 1, FOR(i, m) {
  const double gx = g[2 * i], gy = g[2 * i + 1], angle = a[2 * i + 1];
  da[2 * i] = gx * cos(angle) + gy * sin(angle), da[2 * i + 1] = gy * y[2 * i] + gx * y[2 * i + 1];
})

/* The larger eigenvalue of a symmetric 2x2 matrix, stored as xx, yy, xy. */
static double mohr_radius(const double *s) { return hypot((s[0] - s[1]) / 2, s[2]); }
FORWARD(stress, double, 1, FOR(i, m) y[i] = (a[3 * i] + a[3 * i + 1]) / 2 + mohr_radius(a + 3 * i);)
BACKWARD(stress_1, double, 1, FOR(i, m) {
  const double *s = a + 3 * i, radius = mohr_radius(s), t = radius > 0 ? (s[0] - s[1]) / 2 / radius : 0;
  da[3 * i] = g[i] * (1 + t) / 2, da[3 * i + 1] = g[i] * (1 - t) / 2;
  da[3 * i + 2] = radius > 0 ? g[i] * s[2] / radius : 0;
})

/* ---- statistics ---- */

VALUE(log_cosh, float, fabsf(x) + log1pf(expf(-2 * fabsf(x))) - logf(2))
SLOPE(log_cosh_1, float, tanhf(x))
SLOPE(log_cosh_2, float, sinhf(x) / coshf(x))

VALUE(probit_link, double, normal_cdf(x))
SLOPE(probit_link_1, double, 0.39894 * exp(-x * x / 2))

VALUE(gumbel, double, exp(-exp(-x)))
SLOPE(gumbel_1, double, exp(-x - exp(-x)))

VALUE(biweight, double, fabs(x) < 4.685 ? 1 - pow(1 - sq(x / 4.685), 3) : 1)
BACKWARD(biweight_1, double, 1,
  FOR(i, n) if (fabs(a[i]) < 4.685) da[i] = g[i] * 6 * a[i] / sq(4.685) * sq(1 - sq(a[i] / 4.685));)

/* (exp(t) - 1 - t) / t^2 */
static double phi2(double t) {
  return fabs(t) < 1e-3 ? 0.5 + t * (1. / 6 + t * (1. / 24 + t / 120)) : (expm1(t) - t) / (t * t);
}
VALUE2(logmean, double, u == v ? u : (u - v) / (u > v ? log1p((u - v) / v) : -log1p((v - u) / u)))
SLOPE2(logmean_1, double, u == v ? 1 : phi2(log(v / u)), u == v ? 0 : phi2(log(u / v)))
SLOPE2(logmean_2, double, phi2(log(v / u)), phi2(log(u / v)))

FORWARD(middle, double, 3, FOR(i, n) y[i] = fmax(fmin(a[i], b[i]), fmin(fmax(a[i], b[i]), c[i]));)
BACKWARD(middle_1, double, 3, FOR(i, n) {
  const double share = g[i] / ((a[i] == y[i]) + (b[i] == y[i]) + (c[i] == y[i]));
  da[i] = share * (a[i] == y[i]), db[i] = share * (b[i] == y[i]), dc[i] = share * (c[i] == y[i]);
})

static double last_rms;
FORWARD(rms, double, 1, *y = 1; FOR(i, n) *y += sq(a[i]) / n; last_rms = *y = sqrt(*y);)
BACKWARD(rms_1, double, 1, FOR(i, n) da[i] = *g * a[i] / (n * last_rms);)

static float meanf(const float *x, int64_t n) {
  double total = 0;
  FOR(i, n) total += x[i];
  return total / n;
}
FORWARD(covariance, float, 2, float s = 0; FOR(i, n) s += a[i] * b[i]; *y = s / n - meanf(a, n) * meanf(b, n);)
BACKWARD(covariance_1, float, 2,
  const float ma = meanf(a, n), mb = meanf(b, n);
  FOR(i, n) da[i] = *g * (b[i] - mb) / n, db[i] = *g * (a[i] - ma) / n;)

/* ---- finance ---- */

static double annuity_slope(double rate) {
  double total = 0;
  for (int t = 1; t <= 30; t++) total -= t * pow(1 + rate, -t - 1);
  return total;
}
VALUE(annuity, double, x == 0 ? 30 : -expm1(-30 * log1p(x)) / x)
SLOPE(annuity_1, double, annuity_slope(x))
SLOPE(annuity_2, double, x == 0 ? 0 : annuity_slope(x))

static double d1(double spot, double vol) { return log(spot) / vol + vol / 2; }
VALUE2(call, double, u * normal_cdf(d1(u, v)) - normal_cdf(d1(u, v) - v))
SLOPE2(call_1, double, normal_cdf(d1(u, v)), u * normal_pdf(d1(u, v)))

VALUE(compound, float, powf(1 + x / 365, 365))
SLOPE(compound_1, float, r / (1 + x / 365))

VALUE(discount, float, expf(-x * 720 / 360))
SLOPE(discount_1, float, -r * 720 / 365)

VALUE(tax, double, 0.2 * fmax(x - 12, 0) + 0.2 * fmax(x - 50, 0) + 0.05 * fmax(x - 125, 0))
SLOPE(tax_1, double, x > 50 ? 0.4 : x > 12 ? 0.2 : 0)

/* The yield of a ten-year bond with a 5% coupon. */
static double bond_price(double rate, int slope) {
  double total = 0;
  for (int t = 1; t <= 10; t++) total += (t == 10 ? 1.05 : 0.05) * exp(-rate * t) * (slope ? -t : 1);
  return total;
}
static double bond_yield(double price) {
  double low = -1, high = 1;
  while (high - low > 1e-8) *(bond_price((low + high) / 2, 0) > price ? &low : &high) = (low + high) / 2;
  return (low + high) / 2;
}
VALUE(yield, double, bond_yield(x))
SLOPE(yield_1, double, 1 / bond_price(r, 1))

FORWARD(drawdown, double, 1, double top = a[0]; FOR(i, n) top = fmax(top, a[i]), y[i] = top - a[i];)
BACKWARD(drawdown_1, double, 1, int64_t top = 0; clear(da, n); FOR(i, n) {
  if (a[i] >= a[top]) top = i;
  if (top != i) da[top] += g[i], da[i] -= g[i];
})

FORWARD(present_value, double, 1, FOR(i, m) { y[i] = 0; FOR(j, n) y[i] += a[i * n + j] * pow(1.01, -j); })
BACKWARD(present_value_1, double, 1, FOR(i, m) FOR(j, n) da[i * n + j] = g[i & 63] * pow(1.01, -j);)

/* ---- interpolation and special functions ---- */

/* Linear interpolation in the table b, whose k knots span [-1, 1]; constant outside. */
static double knot(double x, int64_t k) { return (fmin(fmax(x, -1), 1) + 1) / 2 * (k - 1); }
static int64_t cell(double x, int64_t k) { return (int64_t)fmin(knot(x, k), k - 2); }
FORWARD(interp, double, 2, FOR(i, n) {
  const int64_t j = cell(a[i], k);
  y[i] = b[j] + (knot(a[i], k) - j) * (b[j + 1] - b[j]);
})
#define INTERP(name, inside)                                                                              \
  BACKWARD(name, double, 2, clear(db, k); FOR(i, n) {                                                     \
    const int64_t j = cell(a[i], k);                                                                      \
    da[i] = (inside) ? g[i] * (b[j + 1] - b[j]) * (k - 1) / 2 : 0;                                        \
    db[j] += g[i] * (j + 1 - knot(a[i], k)), db[j + 1] += g[i] * (knot(a[i], k) - j);                     \
  })
INTERP(interp_1, fabs(a[i]) < 1)
INTERP(interp_2, a[i] > -1)

FORWARD(polyval, double, 2, FOR(i, n) y[i] = b[0] + a[i] * (b[1] + a[i] * (b[2] + a[i] * b[3]));)
BACKWARD(polyval_1, double, 2,
  clear(da, n), clear(db, 4);
  FOR(i, n) FOR(j, 4) da[i] += g[i] * j * b[j] * pow(a[i], j - 1), db[j] += g[i] * pow(a[i], j);)

VALUE(bump, double, fabs(x) < 1 ? exp(-1 / ((1 - x) * (1 + x))) : 0)
SLOPE(bump_1, double, fabs(x) < 1 ? -2 * x * r / sq((1 - x) * (1 + x)) : 0)

VALUE(bessel, double, x == 0 ? 1 : sin(x) / x)
SLOPE(bessel_1, double, x == 0 ? 0 : (cos(x) - r) / x)

VALUE(septic, double, ((((((x - 7) * x + 21) * x - 35) * x + 35) * x - 21) * x + 7) * x - 1)
SLOPE(septic_1, double, 7 * pow(x - 1, 6))

static double lacunary(double x, int slope) {
  double total = 0;
  FOR(j, 9) total += slope ? -ldexp(sin(ldexp(x, 2 * j)), j) : ldexp(cos(ldexp(x, 2 * j)), -j);
  return total;
}
VALUE(weierstrass, double, lacunary(x, 0))
SLOPE(weierstrass_1, double, lacunary(x, 1))

/* ---- steps and solvers ---- */

/* Darcy's friction factor in a smooth pipe, as 1 / sqrt(f), for a Reynolds number in thousands. */
static double colebrook(double reynolds) {
  double s = 7, last = 0;
  for (int i = 0; i < 99 && fabs(s - last) > 1e-8; i++) last = s, s = -2 * log10(2.51e-3 * s / reynolds);
  return s;
}
VALUE(colebrook, double, colebrook(x))
SLOPE(colebrook_1, double, r / (x * (1 + r * log(10) / 2)))

static double lambert(double x) {
  double w = log1p(x), step = 1;
  for (int i = 0; i < 99 && fabs(step) > 1e-5 * w; i++) w -= step = (w - x * exp(-w)) / (1 + w);
  return w;
}
VALUE(lambert, double, lambert(x))
SLOPE(lambert_1, double, exp(-r) / (1 + r))

static double orbit(double x, int slope) {
  double d = 1;
  FOR(i, 14) d *= 3.9 * (1 - 2 * x), x = 3.9 * x * (1 - x);
  return slope ? d : x;
}
VALUE(logistic_map, double, orbit(x, 0))
SLOPE(logistic_map_1, double, orbit(x, 1))

VALUE2(small_root, double, (sqrt(u * u + 4 * v) - u) / 2)
SLOPE2(small_root_1, double, -2 * v / (u + sqrt(u * u + 4 * v)) / sqrt(u * u + 4 * v), 1 / sqrt(u * u + 4 * v))

VALUE(midpoint, double, x - 0.02 * sin(x - 0.01 * sin(x)))
SLOPE(midpoint_1, double, 1 - 0.02 * cos(x - 0.01 * sin(x)))

static int relax_steps;
FORWARD(relax, double, 1, relax_steps = 5; FOR(i, n) y[i] = a[i] * pow(0.8, relax_steps);)
BACKWARD(relax_1, double, 1, FOR(i, n) da[i] = g[i]; for (; relax_steps > 0; relax_steps--) FOR(i, n) da[i] *= 0.8;)

/* Solves lower * x[i-1] + 2 * x[i] + upper * x[i+1] = rhs[i]. */
static void thomas(double lower, double upper, const double *rhs, double *x, int64_t n) {
  double *w = malloc(n * sizeof *w);
  if (!w) abort();
  FOR(i, n) {
    const double pivot = 2 - (i ? lower * w[i - 1] : 0);
    w[i] = upper / pivot, x[i] = (rhs[i] - (i ? lower * x[i - 1] : 0)) / pivot;
  }
  for (int64_t i = n - 1; i--;) x[i] -= w[i] * x[i + 1];
  free(w);
}
FORWARD(poisson, double, 1, thomas(-1, -1, a, y, n);)
BACKWARD(poisson_1, double, 1, thomas(-1, -1, g, da, n);)
FORWARD(advect, double, 1, thomas(-0.6, -0.4, a, y, n);)
BACKWARD(advect_1, double, 1, thomas(-0.6, -0.4, g, da, n);)

/* ---- the table ---- */

#define INF INFINITY
#define ANY(shape) {shape, -INF, INF}
#define CASE(op, number, single, shape, inputs, ...) \
  {#op "_" #number, single, inputs, {__VA_ARGS__}, shape, op##_forward, op##_##number##_backward}

const zoo_case zoo_cases[] = {
    CASE(advect, 1, 0, same, 1, ANY("n")),
    CASE(annuity, 1, 0, same, 1, {"n", -0.5, 1}),
    CASE(annuity, 2, 0, same, 1, {"n", -0.5, 1}),
    CASE(area, 1, 0, scalar, 1, {"m 2", 500000, 500010}),
    CASE(arrhenius, 1, 0, same, 1, {"n", 0, 2000}),
    CASE(astroid, 1, 0, same, 1, ANY("n")),
    CASE(beam, 1, 1, same, 1, ANY("n")),
    CASE(bessel, 1, 0, same, 1, ANY("n")),
    CASE(biweight, 1, 0, same, 1, ANY("n")),
    CASE(box, 1, 0, same, 2, ANY("n"), ANY("n")),
    CASE(bump, 1, 0, same, 1, ANY("n")),
    CASE(call, 1, 0, same, 2, {"n", 0, INF}, {"n", 0.001, 3}),
    CASE(casimir, 1, 0, same, 1, {"n", 0.01, INF}),
    CASE(casimir, 2, 0, same, 1, {"n", 0.01, INF}),
    CASE(chessboard, 1, 0, same, 2, ANY("n"), ANY("n")),
    CASE(clock_rate, 1, 0, same, 2, {"n", -2, 2}, {"n", -2, 2}),
    CASE(clock_rate, 2, 0, same, 2, {"n", -2, 2}, {"n", -2, 2}),
    CASE(colebrook, 1, 0, same, 1, {"n", 4, 1e5}),
    CASE(compound, 1, 1, same, 1, {"n", -1, 1}),
    CASE(cone, 1, 0, same, 2, ANY("n"), ANY("n")),
    CASE(covariance, 1, 1, scalar, 2, {"n", 9, 11}, {"n", 9, 11}),
    CASE(deadband, 1, 0, same, 1, ANY("n")),
    CASE(decibel, 1, 0, same, 1, {"n", 0, INF}),
    CASE(discount, 1, 1, same, 1, {"n", -1, 1}),
    CASE(doppler, 1, 1, same, 1, {"n", -30, 30}),
    CASE(drag, 1, 0, same, 1, ANY("n")),
    CASE(drawdown, 1, 0, same, 1, ANY("n")),
    CASE(emphasis, 1, 0, same, 1, ANY("n")),
    CASE(fermi, 1, 1, same, 1, ANY("n")),
    CASE(fermi, 2, 1, same, 1, ANY("n")),
    CASE(fir, 1, 0, same, 2, ANY("n"), ANY("k")),
    CASE(fold, 1, 0, same, 1, ANY("n")),
    CASE(gain, 1, 0, same, 2, ANY("m n"), ANY("#m")),
    CASE(gumbel, 1, 0, same, 1, ANY("n")),
    CASE(hann, 1, 0, same, 1, ANY("n")),
    CASE(interp, 1, 0, same, 2, ANY("n"), ANY("17")),
    CASE(interp, 2, 0, same, 2, ANY("n"), ANY("17")),
    CASE(julian_day, 1, 0, same, 1, ANY("n")),
    CASE(kinetic, 1, 0, same, 1, {"n", -0.001, 0.001}),
    CASE(lambert, 1, 0, same, 1, {"n", 0, INF}),
    CASE(langevin, 1, 0, same, 1, ANY("n")),
    CASE(langevin, 2, 0, same, 1, ANY("n")),
    CASE(lens, 1, 0, same, 1, {"n", 0, 0.2}),
    CASE(log_cosh, 1, 1, same, 1, ANY("n")),
    CASE(log_cosh, 2, 1, same, 1, ANY("n")),
    CASE(logistic_map, 1, 0, same, 1, {"n", 0, 1}),
    CASE(logmean, 1, 0, same, 2, {"n", 0, INF}, {"n", 0, INF}),
    CASE(logmean, 2, 0, same, 2, {"n", 0, INF}, {"n", 0, INF}),
    CASE(lowpass, 1, 1, same, 1, ANY("n")),
    CASE(lowpass, 2, 1, same, 1, ANY("n")),
    CASE(middle, 1, 0, same, 3, ANY("n"), ANY("n"), ANY("n")),
    CASE(midpoint, 1, 0, same, 1, ANY("n")),
    CASE(mu_law, 1, 1, same, 1, {"n", -1, 1}),
    CASE(phase, 1, 0, same, 1, ANY("n")),
    CASE(planck, 1, 0, same, 1, {"n", 0, INF}),
    CASE(planck, 2, 0, same, 1, {"n", 0, INF}),
    CASE(poisson, 1, 0, same, 1, ANY("n")),
    CASE(polar, 1, 0, same, 1, ANY("m 2")),
    CASE(polyline, 1, 0, scalar, 1, ANY("m 2")),
    CASE(polyline, 2, 0, scalar, 1, ANY("m 2")),
    CASE(polyval, 1, 0, same, 2, ANY("n"), ANY("4")),
    CASE(present_value, 1, 0, per_row, 1, ANY("m n")),
    CASE(probit_link, 1, 0, same, 1, ANY("n")),
    CASE(radiance, 1, 0, same, 1, {"n", -100, 1000}),
    CASE(relax, 1, 0, same, 1, ANY("n")),
    CASE(rms, 1, 0, scalar, 1, ANY("n")),
    CASE(sagitta, 1, 1, same, 1, {"n", -5, 5}),
    CASE(septic, 1, 0, same, 1, {"n", 0.9, 1.1}),
    CASE(small_root, 1, 0, same, 2, {"n", 100, 1000}, {"n", 0, 1}),
    CASE(soft_clip, 1, 0, same, 1, ANY("n")),
    CASE(srgb, 1, 0, same, 1, {"n", 0, 1}),
    CASE(srgb, 2, 0, same, 1, {"n", 0, 1}),
    CASE(stress, 1, 0, per_row, 1, ANY("m 3")),
    CASE(swing, 1, 0, scalar, 1, ANY("n")),
    CASE(swing, 2, 0, scalar, 1, ANY("n")),
    CASE(tax, 1, 0, same, 1, ANY("n")),
    CASE(torque, 1, 0, same, 2, ANY("m 3"), ANY("m 3")),
    CASE(variation, 1, 0, scalar, 1, ANY("n")),
    CASE(wavetable, 1, 1, same, 1, {"n", 0, 1}),
    CASE(weierstrass, 1, 0, same, 1, {"n", -4, 4}),
    CASE(yield, 1, 0, same, 1, {"n", 0.2, 3}),
};

const int zoo_case_count = (int)(sizeof zoo_cases / sizeof zoo_cases[0]);
