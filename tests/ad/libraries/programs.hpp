// Programs in several styles, as their authors would write them for double and float. They know nothing of backplane.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <functional>
#include <iomanip>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>
#include <queue>
#include <sstream>
#include <string>
#include <unordered_map>
#include <valarray>
#include <vector>

namespace programs {

/// A class whose members are compiled in bond.cpp alone.
template <class Real>
class Bond {
 public:
  enum Frequency { annual = 1, semiannual = 2 };

  Bond(Real coupon, int years, Frequency frequency);
  Real price(const Real& rate) const;
  /// By Newton's method, until the step is lost in rounding.
  Real yield(Real quote) const;

 private:
  static constexpr Real face = 100;
  Real coupon_;
  int payments_;
  int frequency_;
};

/// Float literals, integers, `?:` and qualified calls: an American put on a binomial tree.
template <class T>
T american_put(T spot, T strike, T volatility, T rate) {
  constexpr int steps = 12;
  const T up = std::exp(volatility * std::sqrt(1.0F / steps));
  const auto growth = std::exp(rate / steps);
  const T chance = (growth - 1 / up) / (up - 1 / up);
  std::array<T, steps + 1> worth{};
  for (int step = steps; step >= 0; --step) {
    for (int i = 0; i <= step; ++i) {
      const T exercised = std::max<T>(strike - spot * std::pow(up, 2 * i - step), 0);
      const T held = step == steps ? 0.0 : std::lerp(worth[i], worth[i + 1], chance) / growth;
      worth[i] = held > exercised ? held : exercised;
    }
  }
  return worth.front();
}

/// The standard algorithms: a trimmed mean, a median and a correlation.
template <class Iterator>
auto robust_summary(Iterator first, Iterator last) {
  using T = typename std::iterator_traits<Iterator>::value_type;
  std::vector<T> sample(first, last);
  std::ranges::sort(sample, std::greater<>());
  const auto mean = std::accumulate(sample.begin() + 1, sample.end() - 1, T{}) / (sample.size() - 2);
  const auto median = std::midpoint(sample[sample.size() / 2 - 1], sample[sample.size() / 2]);
  std::vector<T> gaps(sample.size());
  std::adjacent_difference(sample.begin(), sample.end(), gaps.begin());
  std::vector<double> ranks(sample.size());
  std::iota(ranks.begin(), ranks.end(), 1);
  const auto [least, most] = std::minmax_element(first, last);
  auto total = std::inner_product(gaps.begin(), gaps.end(), ranks.begin(), T(0));
  total += std::transform_reduce(first, last, T(), std::plus<>(), [&](auto x) { return std::abs(x - median); });
  return total * std::clamp(mean, *least, *most) + std::min({mean, median, T(9)});
}

/// std::valarray: diffusion with a reaction, on a ring.
template <class T>
T fisher_wave(const std::valarray<T>& start, T rate) {
  std::valarray<T> u = start;
  for (int step = 0; step < 5; ++step) {
    const std::valarray<T> change = 0.2 * (u.cshift(1) - 2.0 * u + u.cshift(-1)) + rate * u * (1.0 - u);
    u += change;
  }
  const std::valarray<T> even = u[std::slice(0, u.size() / 2, 2)];
  return std::sqrt(std::pow(even, 2.0).sum()) + std::exp(-u).max() + std::tanh(u).sum();
}

/// Recursion to a tolerance, through std::function: adaptive Simpson quadrature.
template <class T>
T integrate(const std::function<T(T)>& f, T from, T to, T whole = std::numeric_limits<T>::infinity()) {
  const auto simpson = [&](T a, T b) { return (b - a) / 6 * (f(a) + 4 * f((a + b) / 2) + f(b)); };
  const T middle = 0.5 * (from + to);
  const T left = simpson(from, middle);
  const T right = simpson(middle, to);
  using std::fabs;
  if (fabs(left + right - whole) < 1e-9L) return left + right;
  return integrate(f, from, middle, left) + integrate(f, middle, to, right);
}

/// Numbers as keys of maps and queues: Dijkstra's method on a ring with chords, with a cache of each road's toll.
template <class T>
T cheapest_route(const std::vector<T>& lengths) {
  const std::size_t count = lengths.size();
  std::unordered_map<T, T> tolls;
  std::map<std::size_t, T> settled;
  std::priority_queue<std::pair<T, std::size_t>, std::vector<std::pair<T, std::size_t>>, std::greater<>> open;
  for (open.emplace(0, 0); !open.empty();) {
    const auto [cost, town] = open.top();
    open.pop();
    if (!settled.try_emplace(town, cost).second) continue;
    for (const std::size_t next : {(town + 1) % count, (town + 3) % count}) {
      if (!tolls.contains(lengths[next])) tolls[lengths[next]] = std::log1p(lengths[next]);
      open.emplace(cost + lengths[town] * tolls.at(lengths[next]), next);
    }
  }
  return settled.rbegin()->second;
}

/// Complex numbers: the reflectance of a thin film, which does not absorb if `loss` is 0.
template <class T>
T reflectance(T index, T loss, T thickness) {
  using namespace std::complex_literals;
  const std::complex<T> film = std::sqrt(index * index + 1i * loss);
  std::complex<T> reflected = 0.0;
  for (const double wavelength : {0.45, 0.6}) {
    const auto outer = (1.0 - film) / (1.0 + film);
    const auto inner = (film - 1.5) / (film + 1.5);
    const auto phase = std::exp(4i * std::numbers::pi_v<T> * film * thickness / wavelength);
    reflected += (outer + inner * phase) / (1.0 + outer * inner * phase);
  }
  return std::norm(reflected) + std::arg(reflected);
}

/// A small vector type with operators of its own, and casts for a table: a ball that bounces on a bumpy floor.
template <class T>
struct Point {
  T x = 0, y = 0;

  Point& operator+=(const Point& other) { return *this = {x + other.x, y + other.y}; }
  friend Point operator*(T scale, const Point& p) { return {scale * p.x, scale * p.y}; }
};

template <class T>
T bounce(Point<T> velocity, T restitution) {
  static constexpr std::array floor_heights{0.0, 0.1, -0.05, 0.2};
  Point<T> position{0, 1};
  T time = 0;
  while (time++ < 40) {
    velocity += 0.05F * Point<T>{0, -9.81};
    position += 0.05 * velocity;
    const T along = std::fmod(position.x, 3);
    const auto cell = static_cast<std::size_t>(along);
    const T ground = floor_heights[cell] + (along - cell) * (floor_heights[cell + 1] - floor_heights[cell]);
    if (position.y >= ground) continue;
    position.y = 2 * ground - position.y;
    velocity.y *= -restitution;
  }
  return std::hypot(position.x, position.y);
}

/// Functions of its own whose names the library uses too.
template <class T>
T hermite(unsigned degree, const T& x) {
  return degree == 0 ? T(1) : degree == 1 ? x : x * hermite(degree - 1, x) - (degree - 1) * hermite(degree - 2, x);
}
template <class T>
T digamma(T x) {
  return std::log(x) - 0.5 / x;
}
template <class T>
bool is_zero(const T& x) {
  return std::abs(x) < 0.1;
}
template <class T>
T value(const T& x) {
  return is_zero(x) ? x : hermite(3U, x) + digamma(x);
}
template <class T>
T portfolio(const T& a, const T& b) {
  return value(a) * value(b);
}

/// Text in and out.
template <class T>
std::string doubled_in_words(const std::string& text) {
  T number;
  std::istringstream(text) >> number;
  std::ostringstream out;
  out << std::setprecision(3) << std::setw(6) << 2 * number << ' ' << std::complex<T>(number, 1) << ' ';
  return out.str() + std::to_string(number);
}

}  // namespace programs
