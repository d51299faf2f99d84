// To measure on another table: test_ops_special --log_level=message -- TABLE
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include "ops/special/derivatives.hpp"

namespace {

struct Row {
  std::string line;
  std::string name;
  std::string orders;
  std::vector<double> at;
  double truth = 0;

  int order() const {
    int total = 0;
    for (const char digit : orders) total += digit - '0';
    return total;
  }
};

std::vector<Row> table() {
  const auto& suite = boost::unit_test::framework::master_test_suite();
  std::ifstream file(suite.argc > 1 ? suite.argv[1] : SOURCE_DIR "/tests/ops/special/table.txt");
  std::vector<Row> rows;
  for (std::string line; std::getline(file, line);) {
    Row& row = rows.emplace_back();
    row.line = line;
    std::istringstream words(line);
    words >> row.name >> row.orders;
    row.at.resize(row.orders.size());
    for (double& argument : row.at) words >> argument;
    BOOST_REQUIRE(words >> row.truth);
  }
  return rows;
}

}  // namespace

BOOST_AUTO_TEST_CASE(values_and_three_derivatives_match_mpmath_in_the_tails) {
  std::map<std::string, std::array<double, 4>> worst;
  for (const Row& row : table()) {
    for (const bool is_recorded : {false, true}) {
      const double got = derivative_of(row.name, row.orders, row.at, bp::float64, is_recorded);
      const double error = std::abs(got / row.truth - 1);
      BOOST_TEST(error < (row.order() < 2 ? 1e-11 : 1e-9), row.line << ": got " << got << ", off by " << error);
      worst[row.name].at(row.order()) = std::max(worst[row.name].at(row.order()), error);
    }
  }
  BOOST_TEST(!worst.empty());
  for (const auto& [name, errors] : worst) {
    BOOST_TEST_MESSAGE(name << ' ' << errors[0] << ' ' << errors[1] << ' ' << errors[2] << ' ' << errors[3]);
  }
}
