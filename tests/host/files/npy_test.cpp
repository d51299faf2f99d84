// What NumPy itself would not write. numpy_test.py has the rest.
#include "file_bytes.hpp"
#include "support/counted_memory.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

namespace {

std::string npy_file(const std::string& header, const std::string& data) {
  return std::string("\x93NUMPY\x01\x00", 8) + with_length(header, 2) + data;
}

bp::Tensor npy_with(const std::string& header, const std::string& data = "\x01\x02") {
  return bp::parse_npy(bytes_of(npy_file(header, data)));
}

bp::Tensor npy_of_shape(const std::string& shape, const std::string& data = "\x01\x02") {
  return npy_with("{'descr': '|u1', 'fortran_order': False, 'shape': " + shape + "}", data);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(npy)

BOOST_AUTO_TEST_CASE(every_dtype_and_layout_comes_back_the_same) {
  const Scratch scratch;
  for (const bp::DType dtype : {bp::boolean, bp::int64, bp::float32, bp::float64}) {
    const bp::Tensor x = whole_numbers({43, 29, 31}, 3, dtype);
    for (const bp::Tensor& view : in_every_layout(x)) {
      bp::save_npy(scratch.path("x.npy"), view);
      BOOST_TEST(is_close(bp::load_npy(scratch.path("x.npy")), x, 0));
    }
  }
  bp::save_npy(scratch.path("x.npy"), leaf({1.0, 2.0}).broadcast_to({2, 2}));
  BOOST_TEST(is_close(bp::load_npy(scratch.path("x.npy")), {{1, 2}, {1, 2}}));
}

BOOST_AUTO_TEST_CASE(a_header_may_be_spelt_in_any_of_pythons_ways) {
  for (const char* header : {"{'shape':(1,2),'fortran_order':False,'descr':'u1'}",
                             " {\n\t\"fortran_order\" : True ,\r\n \"descr\": \"=u1\", \"shape\": ( 1 , 2 , ) , }  \n",
                             "{u'descr': u'<u1', u'fortran_order': False, u'shape': (1L, 2L), }"}) {
    BOOST_TEST(is_close(npy_with(header), bp::tensor({{1, 2}})));
  }
}

BOOST_AUTO_TEST_CASE(fortran_order_gives_a_row_major_tensor) {
  const bp::Tensor x = npy_with("{'descr': '|i1', 'fortran_order': True, 'shape': (2, 3)}", "\1\2\3\4\5\xff");
  BOOST_TEST(is_close(x, {{1, 3, 5}, {2, 4, -1}}));
  BOOST_TEST(x.is_contiguous());
}

BOOST_AUTO_TEST_CASE(any_byte_but_zero_is_true) {
  const bp::Tensor x = npy_with("{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}", std::string("\0\2\xff", 3));
  BOOST_TEST(std::string(static_cast<const char*>(x.raw_data()), 3) == std::string("\0\1\1", 3));
}

BOOST_AUTO_TEST_CASE(a_malformed_header_says_what_was_expected) {
  CHECK_FAILS(npy_with("{'descr': '|u1', 'shape': (2,)}"), "lacks the key \"fortran_order\"");
  CHECK_FAILS(npy_with("{'shape': (2,), 'shape': (2,)}"), "\"shape\" twice");
  CHECK_FAILS(npy_with("{'shap': (2,)}"), "\"shap\"", "only descr");
  CHECK_FAILS(npy_with("{'fortran_order': 0}"), "expected True or False", "\"0}\"");
  CHECK_FAILS(npy_with("{'descr': '<f4"), "expected a string");
  CHECK_FAILS(npy_with("{'descr': '<'}"), "an unknown type");
  CHECK_FAILS(npy_with("{'descr': '<f16'}"), "long doubles");
  CHECK_FAILS(npy_with(""), "expected \"{\"", "its end");
  CHECK_FAILS(npy_of_shape("(2,)} {"), "nothing after the dictionary");
  for (const char* shape : {"(-2,)", "(,)", "((2,),)", "(99999999999999999999,)"}) {
    CHECK_FAILS(npy_of_shape(shape), "expected a size");
  }
  std::string ones = "(";
  for (int dim = 0; dim < 33; ++dim) ones += "1,";
  CHECK_FAILS(npy_of_shape(ones + ")"), "at most 32 dims");
  CHECK_FAILS(bp::parse_npy(bytes_of(std::string("\x93NUMPY\4\0\0\0", 10))), "version is 4.0");
  CHECK_FAILS(bp::parse_npy(bytes_of(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12))), "the limit is 1048576");
  CHECK_FAILS(bp::parse_npy(bytes_of(with_length("{}", 8))), "looks like a safetensors file");
  CHECK_FAILS(bp::parse_npy(bytes_of("1,2,3\n")), "not a .npy file");
  CHECK_FAILS(bp::parse_npy({}), "empty");
}

BOOST_AUTO_TEST_CASE(a_shape_that_the_data_does_not_match_allocates_nothing) {
  const CountedMemory memory;
  CHECK_FAILS(npy_of_shape("(1000000000,)"), "cut short", "1000000000 bytes");
  CHECK_FAILS(npy_of_shape("(4294967296, 4294967296)", ""), "too large");
  CHECK_FAILS(npy_of_shape("(0, 4294967296, 4294967296)", ""), "too large");
  CHECK_FAILS(npy_of_shape("(1,)"), "has 1 more");
  BOOST_TEST(memory.allocated_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(a_damaged_file_is_read_or_refused) {
  check_damaged_copies(npy_file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }", "abcdefgh"),
                       [](const std::string& file) { bp::parse_npy(bytes_of(file)); });
}

BOOST_AUTO_TEST_CASE(a_view_that_is_larger_than_the_buffer_is_saved_in_order) {
  const Scratch scratch;
  const bp::Tensor x = bp::arange(600'000, bp::float64);
  // Many short rows, rows longer than the buffer, reversed dims, and negative and zero strides.
  for (const bp::Tensor& view : {x.as_strided({1000, 600}, {1, 1000}), x.as_strided({2, 300'000}, {1, 2}),
                                 x.as_strided({3, 400, 500}, {1, 3, 1200}), x.as_strided({600'000}, {-1}, 599'999),
                                 x.as_strided({300, 1, 1000}, {0, 5, 2})}) {
    bp::save_npy(scratch.path("view"), view);
    bp::save_npy(scratch.path("dense"), view.clone());
    BOOST_TEST((read_file(scratch.path("view")) == read_file(scratch.path("dense"))));
  }
}

BOOST_AUTO_TEST_SUITE_END()
