// What NumPy itself would not write. numpy_test.py has the rest.
#include "file_bytes.hpp"
#include "support/counted_memory.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

namespace {

std::string npz_file(const bp::NamedTensors& tensors, bool compressed) {
  const Scratch scratch;
  bp::save_npz(scratch.path("x.npz"), tensors, {.compressed = compressed});
  return read_file(scratch.path("x.npz"));
}

std::string two_arrays(bool compressed) {
  return npz_file({{"a", bp::tensor({1.0, 2.0})}, {"b", bp::tensor({true})}}, compressed);
}

/// With a number of 8 bytes replaced, `offset` bytes after the first `mark`.
std::string with_number(std::string file, std::string_view mark, std::size_t offset, uint64_t number) {
  return file.replace(file.find(mark) + offset, 8, reinterpret_cast<const char*>(&number), 8);
}

/// Where the directory's first entry has its size, its packed size and its offset.
constexpr std::size_t wide_numbers = 46 + std::string_view("a.npy").size() + 4;

}  // namespace

BOOST_AUTO_TEST_SUITE(npz)

BOOST_AUTO_TEST_CASE(equal_contents_give_equal_bytes_and_come_back) {
  const bp::Tensor x = whole_numbers({300, 301}, 9, bp::float64);
  for (const bool compressed : {false, true}) {
    const std::string file = npz_file({{"é/x", x}, {"none", bp::zeros({0})}}, compressed);
    BOOST_TEST((file.size() < 100'000) == compressed);
    BOOST_TEST((file == npz_file({{"none", bp::zeros({0})}, {"é/x", in_every_layout(x)[1]}}, compressed)));
    const bp::TensorFile loaded = bp::parse_npz(bytes_of(file));
    BOOST_TEST(is_close(loaded["é/x"], x, 0));
    BOOST_TEST(loaded["none"].numel() == 0);
  }
}

BOOST_AUTO_TEST_CASE(what_could_not_be_read_back_is_not_saved) {
  const bp::Tensor one = bp::scalar(1.0);
  CHECK_FAILS(npz_file({{"a", one}, {"a", one}}, false), "two tensors are named \"a\"");
  CHECK_FAILS(npz_file({{"a", bp::Tensor()}}, false), "\"a\" is undefined");
  CHECK_FAILS(npz_file({{"caf\xe9", one}}, false), "not valid UTF-8");
  CHECK_FAILS(npz_file({{std::string("a\0b", 3), one}}, false), "null character");
  CHECK_FAILS(npz_file({{std::string(65'532, 'a'), one}}, false), "65535 bytes");
}

BOOST_AUTO_TEST_CASE(a_changed_element_fails_the_checksum) {
  std::string file = two_arrays(false);
  file[file.find('\n', 60) + 1] ^= 1;
  CHECK_FAILS(bp::parse_npz(bytes_of(file)), "tensor \"a\"", "checksum");
}

BOOST_AUTO_TEST_CASE(claims_that_the_file_cannot_meet_allocate_nothing) {
  const std::string stored = two_arrays(false);
  const std::string deflated = two_arrays(true);
  const CountedMemory memory;
  const auto parse = [](const std::string& file) { return bp::parse_npz(bytes_of(file)); };
  CHECK_FAILS(parse(with_number(stored, "PK\1\2", wide_numbers, 1000)), "cannot unpack to 1000");
  CHECK_FAILS(parse(with_number(deflated, "PK\1\2", wide_numbers, 1'000'000)), "cannot unpack to 1000000");
  CHECK_FAILS(parse(with_number(deflated, "PK\1\2", wide_numbers + 8, 200)), "overlap");
  CHECK_FAILS(parse(with_number(stored, "PK\1\2", wide_numbers + 16, 1)), "not where the directory says");
  CHECK_FAILS(parse(with_number(stored, "PK\6\6", 32, 1'000'001)), "the limit is 1000000");
  CHECK_FAILS(parse(with_number(stored, "PK\6\6", 32, 1)), "more than the 1 members");
  CHECK_FAILS(parse(with_number(stored, "PK\6\6", 40, 100'000'001)), "the limit is 100000000");
  BOOST_TEST(memory.allocated_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(other_formats_are_refused_by_name) {
  CHECK_FAILS(bp::parse_npz(bytes_of("\x93NUMPY\1 and so on")), "a .npy file");
  CHECK_FAILS(bp::parse_npz(bytes_of("PK\3\4")), "cut short");
  CHECK_FAILS(bp::parse_npz({}), "empty");
}

BOOST_AUTO_TEST_CASE(a_damaged_file_is_read_or_refused) {
  for (const bool compressed : {false, true})
    check_damaged_copies(two_arrays(compressed), [](const std::string& file) { bp::parse_npz(bytes_of(file)); });
}

BOOST_AUTO_TEST_SUITE_END()
