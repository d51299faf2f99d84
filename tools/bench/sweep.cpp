#include "sweep.hpp"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <sstream>

#include "clock.hpp"

namespace backplane::bench {
namespace {

constexpr double min_relative_rate = 0.5;
constexpr int min_rounds = 2;
/// A variant that looks slow gets more rounds, so that noise from other programs is not reported as a cliff.
constexpr int max_rounds = 4;
constexpr double turn_seconds = 0.015;

/// The best rate in one short turn.
double rate_of(const Trial& trial) {
  double best = seconds_of(trial.run);
  // The first run may find the caches full of another variant's data, so only a quarter of its time counts.
  for (double spent = best / 4; spent < turn_seconds;) {
    const double seconds = seconds_of(trial.run);
    best = std::min(best, seconds);
    spent += seconds;
  }
  return trial.work / best / 1e9;
}

/// One variant's rate, divided by the median of the others'.
double rate_over_median(std::vector<double> rates, std::size_t index) {
  const double own = rates[index];
  rates.erase(rates.begin() + static_cast<std::ptrdiff_t>(index));
  std::ranges::sort(rates);
  return own / rates[rates.size() / 2];
}

std::string label_of(const Variant& variant) {
  std::ostringstream label;
  for (const int64_t size : variant.sizes) label << size << ' ';
  label << (variant.dtype == float64 ? "float64" : "float32");
  if (variant.layout == Layout::transposed) label << " transposed";
  return label.str();
}

}  // namespace

bool sweep(const Family& family) {
  std::vector<Trial> trials(family.variants.size());
  std::ranges::transform(family.variants, trials.begin(), family.prepare);
  std::vector<double> rates(trials.size());
  // The variants take turns, so that a change in the machine's speed falls on them all.
  for (int round = 0; round < max_rounds; ++round) {
    for (std::size_t i = 0; i < trials.size(); ++i) {
      if (round >= min_rounds && rate_over_median(rates, i) >= min_relative_rate) continue;
      rates[i] = std::max(rates[i], rate_of(trials[i]));
    }
  }

  std::cout << family.name << " [" << family.legend << "]: " << family.unit << ", and against its neighbours\n";
  bool has_no_cliff = true;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const double relative_rate = rate_over_median(rates, i);
    has_no_cliff = has_no_cliff && relative_rate >= min_relative_rate;
    std::printf("  %-46s%8.2f%7.2f%s\n", label_of(family.variants[i]).c_str(), rates[i], relative_rate,
                relative_rate < min_relative_rate ? "  CLIFF" : "");
  }
  std::fflush(stdout);
  return has_no_cliff;
}

}  // namespace backplane::bench
