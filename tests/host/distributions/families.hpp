// The univariate families by name, for tests that take each of them through the same steps.
#pragma once

#include <backplane/backplane.hpp>
#include <map>
#include <memory>

namespace bp = backplane;
namespace dist = backplane::distributions;

namespace backplane::testing {

using Arguments = std::vector<Tensor>;

/// Tensors after its parameters are left alone.
inline std::unique_ptr<dist::Distribution> make_family(const std::string& name, const Arguments& p) {
  const auto own = []<class Family>(const Family& made) { return std::make_unique<Family>(made); };
  if (name == "Normal") return own(dist::Normal(p[0], p[1]));
  if (name == "LogNormal") return own(dist::LogNormal(p[0], p[1]));
  if (name == "StudentT") return own(dist::StudentT(p[0], p[1], p[2]));
  if (name == "Exponential") return own(dist::Exponential(p[0]));
  if (name == "Gamma") return own(dist::Gamma(p[0], p[1]));
  if (name == "Beta") return own(dist::Beta(p[0], p[1]));
  if (name == "Bernoulli") return own(dist::Bernoulli(p[0]));
  if (name == "BernoulliLogits") return own(dist::Bernoulli::from_logits(p[0]));
  if (name == "Poisson") return own(dist::Poisson(p[0]));
  if (name == "NegativeBinomial") return own(dist::NegativeBinomial(p[0], p[1]));
  require(name == "NegativeBinomialLogits", "no family is called ", name);
  return own(dist::NegativeBinomial::from_logits(p[0], p[1]));
}

inline const std::map<std::string, Tensor (dist::Distribution::*)(const Operand&) const> functions_of_a_value{
    {"log_prob", &dist::Distribution::log_prob},
    {"cdf", &dist::Distribution::cdf},
    {"sf", &dist::Distribution::sf},
    {"log_cdf", &dist::Distribution::log_cdf},
    {"log_sf", &dist::Distribution::log_sf}};

/// The value is the last argument.
inline Tensor call_family(const std::string& name, const std::string& function, const Arguments& arguments) {
  return std::invoke(functions_of_a_value.at(function), *make_family(name, arguments), arguments.back());
}

struct OrdinaryFamily {
  std::string name;
  std::vector<double> parameters;
  /// Within the support.
  std::vector<double> values;

  Arguments leaves() const {
    Arguments made;
    for (const double parameter : parameters) made.push_back(scalar(parameter).requires_grad(true));
    return made;
  }
};

inline const std::vector<OrdinaryFamily> ordinary_families{{"Normal", {0.5, 2}, {-3, 0.5, 1.2}},
                                                           {"LogNormal", {0.3, 0.4}, {0.2, 1, 4}},
                                                           {"StudentT", {9.5, 0.25, 1.5}, {-4, 0.25, 1.2}},
                                                           {"Exponential", {1.7}, {0.1, 1, 5}},
                                                           {"Gamma", {2.5, 1.5}, {0.1, 1, 6}},
                                                           {"Beta", {2.5, 0.7}, {0.05, 0.5, 0.9995}},
                                                           {"Bernoulli", {0.3}, {0, 1, 0}},
                                                           {"BernoulliLogits", {0.4}, {0, 1, 0}},
                                                           {"Poisson", {3.5}, {0, 3, 12}},
                                                           {"NegativeBinomial", {3.5, 0.4}, {0, 3, 12}},
                                                           {"NegativeBinomialLogits", {12.5, -0.4}, {0, 3, 12}}};

}  // namespace backplane::testing

using backplane::testing::Arguments;
using backplane::testing::call_family;
using backplane::testing::functions_of_a_value;
using backplane::testing::make_family;
using backplane::testing::ordinary_families;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
