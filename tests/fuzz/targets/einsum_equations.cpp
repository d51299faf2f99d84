// einsum against its definition, on operands that are made to fit the equation.
#include <backplane/ops.hpp>
#include <bit>
#include <map>

#include "fuzz/bounded_memory.hpp"
#include "fuzz/target.hpp"
#include "support/layouts.hpp"

namespace backplane::fuzz {
namespace {

/// Letters, with '0' and '1' for the dims under the ellipsis.
using Indices = std::string;
using IndexValues = std::map<char, int64_t>;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Most have size 1, so that long equations stay cheap.
int64_t size_of_index(char index) {
  return index == 'z' ? 0 : mentions("ik0", {&index, 1}) ? 3 : mentions("bjlA1", {&index, 1}) ? 2 : 1;
}

/// None if the text is malformed.
std::optional<Indices> indices_in(std::string_view text, std::string_view under_ellipsis) {
  const std::size_t dots = text.find("...");
  Indices indices;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i == dots) {
      indices += under_ellipsis;
      i += 2;
    } else if (is_letter(text[i])) {
      indices += text[i];
    } else if (text[i] != ' ') {
      return std::nullopt;
    }
  }
  return indices;
}

Shape shape_of_indices(const Indices& indices) {
  Shape shape;
  for (const char index : indices) shape.push_back(size_of_index(index));
  return shape;
}

int64_t offset_at(const Indices& indices, const IndexValues& values) {
  int64_t offset = 0;
  for (const char index : indices) offset = offset * size_of_index(index) + values.at(index);
  return offset;
}

struct ReadEquation {
  std::vector<Indices> operands;
  Indices result;
  bool is_valid = true;

  explicit ReadEquation(std::string_view text) {
    const std::size_t arrow = text.find("->");
    const std::string_view inputs = text.substr(0, arrow);
    std::map<char, int> uses;
    for (std::size_t at = 0, end = 0; at <= inputs.size(); at = end + 1) {
      end = std::min(inputs.find(',', at), inputs.size());
      operands.push_back(checked(indices_in(inputs.substr(at, end - at), operands.size() % 2 == 0 ? "0" : "10")));
      for (const char index : operands.back()) ++uses[index];
    }
    const Indices under_ellipsis = uses.contains('1') ? "10" : uses.contains('0') ? "0" : "";
    result =
        arrow != std::string_view::npos ? checked(indices_in(text.substr(arrow + 2), under_ellipsis)) : under_ellipsis;
    for (const auto& [index, count] : uses) {
      if (arrow == std::string_view::npos && is_letter(index) && count == 1) result += index;
    }
    for (const char index : result) is_valid &= uses.contains(index) && std::ranges::count(result, index) == 1;
    is_valid &= result.size() <= BP_MAX_RANK;
  }

 private:
  Indices checked(const std::optional<Indices>& indices) {
    is_valid &= indices.has_value();
    return indices.value_or("");
  }
};

/// Integers wrap around, so every order of the products gives the same.
std::vector<uint64_t> by_definition(const ReadEquation& equation, const std::vector<Tensor>& operands) {
  IndexValues values;
  for (const Indices& indices : equation.operands) {
    for (const char index : indices) values[index] = 0;
  }
  std::vector<uint64_t> sums(shape_of_indices(equation.result).product());
  for (bool more = !values.contains('z'); more;) {
    uint64_t product = 1;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      product *= operands[k].data<int64_t>()[offset_at(equation.operands[k], values)];
    }
    sums[offset_at(equation.result, values)] += product;
    more = std::ranges::any_of(values, [](auto& entry) { return (++entry.second %= size_of_index(entry.first)) != 0; });
  }
  return sums;
}

bool run_equation(std::string_view input) {
  constexpr std::size_t max_operands = 40;
  const BoundedMemory memory;
  const ReadEquation equation(input);
  std::vector<Tensor> operands;
  const auto make_operands = [&] {
    for (const Indices& indices : equation.operands) {
      operands.push_back(whole_numbers(shape_of_indices(indices), 5, int64, operands.size()) + 1);
    }
  };
  if (equation.operands.size() > max_operands || refusal_of(make_operands)) return false;

  Tensor result;
  const std::optional<std::string> refusal = refusal_of([&] { result = einsum(input, operands); });
  expect(refusal.has_value() != equation.is_valid, refusal.value_or("a malformed equation is accepted"));
  if (refusal) return false;
  expect(result.shape() == shape_of_indices(equation.result), "the result is ", result.shape());
  const auto same_bits = [](int64_t got, uint64_t want) { return std::bit_cast<uint64_t>(got) == want; };
  expect(std::ranges::equal(result.to_vector<int64_t>(), by_definition(equation, operands), same_bits),
         "the result is ", to_string(result));
  return true;
}

std::vector<std::string> equation_seeds() {
  return {"ij,jk->ik",           "ii",       "bij, bjk -> bik", "...ij,...jk", "i,j,k,l->lkji",
          "iAi...,Aj,jz->z...i", ",ab,cd->", "ij...->...j"};
}

}  // namespace

const Target einsum_equations{"einsum_equations", run_equation, equation_seeds};

}  // namespace backplane::fuzz
