#include "ops/linalg/matrices.hpp"
#include "support/counted_memory.hpp"

BOOST_FIXTURE_TEST_SUITE(einsum, matrices::Seeded<1>)

BOOST_AUTO_TEST_CASE(einsum_contracts_a_chain_in_an_order_that_stays_small) {
  // From the left, the first product would take 8 TB.
  constexpr int64_t length = 1'000'000;
  const bp::Tensor tall = bp::ones({length, 1}, bp::float64).broadcast_to({length, 2});
  const bp::Tensor result = bp::einsum("ij,kj,k->i", {tall, tall, bp::ones({length}, bp::float64)});
  BOOST_TEST(bp::all(result == 2 * length).item<bool>());
}

BOOST_AUTO_TEST_CASE(einsum_multiplies_a_chain_of_matrices_from_the_end_that_has_a_vector) {
  constexpr int64_t size = 100;
  const bp::Tensor matrix = matrices::random({size, size}) / 10;
  for (const int length : {2, 5, 11, 25}) {
    std::vector<bp::Tensor> operands(length, matrix);
    bp::Tensor want = operands.emplace_back(matrices::random({size}));
    std::string equation;
    for (char index = 'a'; index < 'a' + length; ++index) {
      equation += {index, static_cast<char>(index + 1), ','};
      want = bp::matmul(matrix, want);
    }
    equation += static_cast<char>('a' + length);
    const CountedMemory memory;
    const bp::Tensor got = bp::einsum(equation + "->a", operands);
    BOOST_TEST(memory.allocated_bytes() < size * size * 8);
    BOOST_TEST(is_close(got, want, 0, 1e-11));
  }
}

BOOST_AUTO_TEST_CASE(einsum_takes_an_outer_product_first_where_that_is_the_least_work) {
  const std::vector operands{matrices::random({3, 4, 5000}), matrices::random({3}), matrices::random({4})};
  const CountedMemory memory;
  const bp::Tensor got = bp::einsum("ijk,i,j->k", operands);
  BOOST_TEST(memory.allocated_bytes() < 2 * 5000 * 8);
  BOOST_TEST(is_close(got, bp::matmul(operands[1], bp::matmul(operands[2], operands[0])), 0, 1e-12));
}

BOOST_AUTO_TEST_CASE(einsum_keeps_an_index_until_its_last_operand) {
  const bp::Tensor a = matrices::random({3, 4});
  const bp::Tensor b = matrices::random({4});
  BOOST_TEST(is_close(bp::einsum("ij,j,j,ij->i", {a, b, b, a}), bp::sum(a * a * b * b, 1), 1e-12));
}

BOOST_AUTO_TEST_CASE(einsum_takes_hundreds_of_operands) {
  const std::vector<bp::Tensor> operands(200, bp::tensor({1.0, 2.0}));
  std::string equation = "i";
  for (std::size_t k = 1; k < operands.size(); ++k) equation += ",i";
  BOOST_TEST(is_close(bp::einsum(equation + "->i", operands), {1.0, 0x1p200}));
}

BOOST_AUTO_TEST_CASE(einsum_broadcasts_a_summed_dim_of_size_one) {
  BOOST_TEST(is_close(bp::einsum("i,i", {bp::tensor({2.0}), bp::tensor({1.0, 2.0, 3.0})}), 12.0));
  BOOST_TEST(is_close(bp::einsum("i,i", {bp::tensor({2.0}), bp::empty({0})}), 0.0));
}

BOOST_AUTO_TEST_CASE(einsum_takes_several_diagonals_of_one_operand) {
  const bp::Tensor x = bp::reshape(bp::arange(32), {2, 2, 2, 2, 2});
  BOOST_TEST(is_close(bp::einsum("ijiji->ji", {x}), bp::tensor({{0, 21}, {10, 31}})));
}

BOOST_AUTO_TEST_CASE(einsum_says_what_is_wrong_with_an_equation) {
  const bp::Tensor x = bp::ones({2, 3});
  CHECK_FAILS(bp::einsum("i1", {x}), "einsum: expected a letter or \"...\" at position 1 of \"i1\"");
  CHECK_FAILS(bp::einsum("ij->i->j", {x}), "position 5");
  CHECK_FAILS(bp::einsum("i..", {x}), "position 1");
  CHECK_FAILS(bp::einsum("...i...", {x}), "two ellipses");
  CHECK_FAILS(bp::einsum("ij,jk", {x}), "is for 2 operands, but got 1");
  CHECK_FAILS(bp::einsum("", {}), "is for 1 operand, but got 0");
  CHECK_FAILS(bp::einsum("ijk...", {x}), "operand 0 is [2, 3]", "needs rank 3 or more");
  CHECK_FAILS(bp::einsum("ij->k", {x}), "index 'k' is in no operand");
  CHECK_FAILS(bp::einsum("ij->ii", {x}), "repeats index 'i'");
  CHECK_FAILS(bp::einsum("ii", {x}), "index 'i' is repeated in one operand with sizes 2 and 3");
  CHECK_FAILS(bp::einsum("ij,jk", {x, x}), "index 'j' has size 2 in operand 1, but 3 in an earlier one");
  CHECK_FAILS(bp::einsum("...,...", {x, x.T()}), "the ellipsis has size");
}

BOOST_AUTO_TEST_SUITE_END()
