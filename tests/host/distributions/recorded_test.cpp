// Values and gradients match the table that record.py has made with mpmath, far into the tails.
#include <fstream>
#include <sstream>

#include "host/distributions/families.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(recorded)

namespace {

struct Line {
  explicit Line(const std::string& text) {
    std::istringstream words(text);
    words >> family >> function;
    std::string word;
    while (words >> word && word != "=") arguments.push_back(leaf(std::strtod(word.c_str(), nullptr)));
    while (words >> word) wanted.push_back(std::strtod(word.c_str(), nullptr));
  }

  std::string family;
  std::string function;
  Arguments arguments;
  /// The result, and then its derivatives.
  std::vector<double> wanted;
};

}  // namespace

BOOST_AUTO_TEST_CASE(values_and_both_backwards_have_nine_digits) {
  std::ifstream table(SOURCE_DIR "/tests/host/distributions/recorded.txt");
  int count = 0;
  for (std::string text; std::getline(table, text); ++count) {
    BOOST_TEST_CONTEXT(text) {
      const Line line(text);
      const bp::Tensor result = call_family(line.family, line.function, line.arguments);
      BOOST_TEST(is_close(result, line.wanted[0], 1e-11, 1e-300));
      for (const bool create_graph : {true, false}) {
        const Arguments slopes = bp::grad(result, line.arguments, {.create_graph = create_graph, .allow_unused = true});
        for (std::size_t i = 1; i < line.wanted.size(); ++i)
          BOOST_TEST(is_close(slopes[i - 1], line.wanted[i], 1e-9, 1e-300));
      }
    }
  }
  BOOST_TEST(count > 300);
}

BOOST_AUTO_TEST_SUITE_END()
