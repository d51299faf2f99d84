#include "file_bytes.hpp"
#include "support/counted_memory.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

namespace {

std::string from_python(const std::string& name) {
  return SOURCE_DIR "/tests/host/files/from_python/" + name + ".safetensors";
}

/// What from_python/write.py saved as "native".
bp::Safetensors native_contents() {
  return {{{"layer.bias", bp::tensor({0.1, -1e300})},
           {"layer.weight", bp::tensor({{1.5, -2.0, 3.0}, {4.0, 5.0, 0.1}}, bp::float32)},
           {"mask", bp::tensor({true, false, true})},
           {"nothing", bp::zeros({2, 0})},
           {"steps", bp::scalar((int64_t{1} << 53) + 1)},
           {"é \"\\/\n\x01", bp::tensor({7.0F})}},
          {{"note", "tab\t, ünïcode 😀"}}};
}

bp::Safetensors with_header(const std::string& header, const std::string& data = "") {
  return bp::parse_safetensors(bytes_of(with_length(header, 8) + data));
}

/// One tensor "x", with these fields.
bp::Safetensors with_fields(const std::string& fields, const std::string& data = "\1\2") {
  return with_header(R"({"x":{)" + fields + "}}", data);
}

std::string bytes_entry(const std::string& name, int64_t begin, int64_t end) {
  return bp::message('"', name, R"(":{"dtype":"U8","shape":[)", end - begin, R"(],"data_offsets":[)", begin, ',', end,
                     "]}");
}

}  // namespace

BOOST_AUTO_TEST_SUITE(safetensors)

BOOST_AUTO_TEST_CASE(pythons_file_is_read_in_order_of_name) {
  const bp::Safetensors file = bp::load_safetensors(from_python("native"));
  const bp::Safetensors want = native_contents();
  BOOST_TEST_REQUIRE(file.tensors.size() == want.tensors.size());
  for (std::size_t i = 0; i < want.tensors.size(); ++i) {
    BOOST_TEST(file.tensors[i].name == want.tensors[i].name);
    BOOST_TEST(is_close(file.tensors[i].tensor, want.tensors[i].tensor, 0));
  }
  BOOST_TEST(file["steps"].item<int64_t>() == (int64_t{1} << 53) + 1);
  BOOST_TEST((file.metadata == want.metadata));
  BOOST_TEST((bp::load_safetensors_metadata(from_python("native")) == want.metadata));
  BOOST_TEST(bp::load_safetensors(from_python("empty")).tensors.empty());
}

BOOST_AUTO_TEST_CASE(our_file_is_pythons_byte_for_byte_in_any_order) {
  const Scratch scratch;
  bp::Safetensors contents = native_contents();
  for (int pass = 0; pass < 2; ++pass) {
    bp::save_safetensors(scratch.path("ours"), contents.tensors, contents.metadata);
    BOOST_TEST(read_file(scratch.path("ours")) == read_file(from_python("native")));
    std::ranges::reverse(contents.tensors);
  }
  bp::save_safetensors(scratch.path("ours"), {});
  BOOST_TEST(read_file(scratch.path("ours")) == read_file(from_python("empty")));
}

BOOST_AUTO_TEST_CASE(narrow_types_are_widened_as_pytorch_widens_them) {
  const bp::Safetensors file = bp::load_safetensors(from_python("narrow"));
  for (const std::string name : {"float16", "bfloat16", "float8_e4m3", "float8_e5m2", "int8", "int16", "int32", "uint8",
                                 "uint16", "uint32", "uint64"}) {
    BOOST_TEST_INFO(name);
    BOOST_TEST(is_close(file[name], file[name + ".wide"], 0));
  }
}

BOOST_AUTO_TEST_CASE(an_unknown_name_suggests_the_nearest) {
  const bp::Safetensors file = native_contents();
  BOOST_TEST((file.contains("mask") && !file.contains("layer")));
  CHECK_FAILS(file["layer.wieght"], "no tensor named \"layer.wieght\"", "did you mean \"layer.weight\"");
}

BOOST_AUTO_TEST_CASE(saving_copies_no_tensor_and_loading_allocates_each_once) {
  const Scratch scratch;
  const std::vector<bp::Tensor> views = in_every_layout(whole_numbers({300, 200}, 100, bp::float32));
  const CountedMemory memory;
  bp::save_safetensors(scratch.path("x"), {{"dense", views[0]}, {"strided", views[1]}});
  BOOST_TEST(memory.allocated_bytes() == 0);
  const bp::Safetensors file = bp::load_safetensors(scratch.path("x"));
  BOOST_TEST(memory.allocated_bytes() == 2 * 300 * 200 * 4);
  BOOST_TEST(is_close(file["strided"], views[0], 0));
}

BOOST_AUTO_TEST_CASE(what_could_not_be_read_back_is_not_saved) {
  const Scratch scratch;
  const std::string path = scratch.write("x", "old");
  const bp::Tensor one = bp::scalar(1.0);
  CHECK_FAILS(bp::save_safetensors(path, {{"a", one}, {"b", one}, {"a", bp::scalar(1)}}), path,
              "two tensors are named \"a\"");
  CHECK_FAILS(bp::save_safetensors(path, {{"a", bp::Tensor()}}), "\"a\" is undefined");
  CHECK_FAILS(bp::save_safetensors(path, {{"__metadata__", one}}), "__metadata__");
  CHECK_FAILS(bp::save_safetensors(path, {{"caf\xe9", one}}), "the name \"caf", "not valid UTF-8");
  CHECK_FAILS(bp::save_safetensors(path, {}, {{"key", "\xff"}}), "metadata's value", "not valid UTF-8");
  BOOST_TEST(read_file(path) == "old");
}

BOOST_AUTO_TEST_CASE(a_header_may_have_any_order_spacing_and_unknown_fields) {
  const bp::Safetensors file = with_header(
      R"( { "b": {"data_offsets": [1, 5], "more": {"shape": [[null, -1.5, "dtype"]]}, "shape": [], "dtype": "I32"},
            "__metadata__": null, )" +
          bytes_entry("none", 1, 1) + ',' + bytes_entry("z", 0, 1) + "}\n",
      std::string("\7\1\1\0\0", 5));
  BOOST_TEST(is_close(file["b"], bp::scalar(257)));
  BOOST_TEST(is_close(file["z"], {7}));
  BOOST_TEST(file["none"].numel() == 0);
}

BOOST_AUTO_TEST_CASE(tensors_must_cover_the_data_exactly) {
  const auto pair = [](const std::string& second) { return '{' + bytes_entry("a", 0, 2) + ',' + second + '}'; };
  const CountedMemory memory;
  CHECK_FAILS(with_header(pair(bytes_entry("b", 1, 3)), "123"), "tensor \"b\"", "overlap those of \"a\"");
  CHECK_FAILS(with_header(pair(bytes_entry("b", 0, 2)), "12"), "overlap");
  CHECK_FAILS(with_header(pair(bytes_entry("b", 4, 5)), "12345"), "tensor \"b\"", "2 bytes before it");
  CHECK_FAILS(with_header(pair(bytes_entry("b", 2, 3)), "12345"), "last 2 bytes");
  CHECK_FAILS(with_header(pair(bytes_entry("b", 2, INT64_MAX)), "123"), "tensor \"b\"", "cut short");
  CHECK_FAILS(with_header(pair(bytes_entry("\\u0061", 2, 3)), "123"), "two tensors named \"a\"");
  BOOST_TEST(memory.allocated_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(a_bad_entry_names_its_tensor_and_its_fault) {
  const std::string offsets = R"(,"data_offsets":[0,2])";
  CHECK_FAILS(with_fields(R"("dtype":"F32","shape":[2])" + offsets), "tensor \"x\"", "needs 8 bytes", "[0, 2]");
  CHECK_FAILS(with_fields(R"("dtype":"U16","shape":[4611686018427387905])" + offsets), "too large");
  CHECK_FAILS(with_fields(R"("dtype":"U8","shape":[4294967296,4294967296])" + offsets), "too large");
  CHECK_FAILS(with_fields(R"("dtype":"U8")" + offsets), "shape is missing");
  CHECK_FAILS(with_fields(R"("shape":[2],"shape":[2])"), "shape appears twice");
  CHECK_FAILS(with_fields(R"("dtype":["U8"])"), "dtype must be a string");
  CHECK_FAILS(with_fields(R"("shape":2)"), "shape must be a list");
  for (const std::string size : {"-2", "2.0", "\"2\"", "[2]", "{}", "null", "9223372036854775808", "1e30"}) {
    CHECK_FAILS(with_fields(R"("shape":[)" + size + "]"), "tensor \"x\"", "shape must hold integers");
  }
  for (const std::string range : {"[2,0]", "[2]", "[0,2,2]"}) {
    CHECK_FAILS(with_fields(R"("dtype":"U8","shape":[2],"data_offsets":)" + range), "a start and an end");
  }
  CHECK_FAILS(with_fields(R"("dtype":"U64","shape":[],"data_offsets":[0,8])", std::string(8, '\xff'))["x"],
              "tensor \"x\"", "18446744073709551615 does not fit");
}

BOOST_AUTO_TEST_CASE(a_header_must_be_one_json_object_in_utf8) {
  for (const std::string& header : std::vector<std::string>{"", "{", "{}{}", "{\"\xff\":{}}", R"({"\ud800":{}})",
                                                            "\xEF\xBB\xBF{}", std::string("{}\0x", 4)}) {
    CHECK_FAILS(with_header(header), "not valid JSON");
  }
  CHECK_FAILS(with_header("[]"), "must be a JSON object");
  CHECK_FAILS(with_header(R"({"x":1})"), "\"x\" must be an object");
  CHECK_FAILS(with_header(R"({"__metadata__":{"epoch":3}})"), "\"epoch\" must be a string");
  CHECK_FAILS(with_header(R"({"__metadata__":{"a":"","a":""}})"), "\"a\" twice");
  CHECK_FAILS(with_header(R"({"__metadata__":{},"__metadata__":{}})"), "__metadata__ twice");
}

BOOST_AUTO_TEST_CASE(headers_beyond_the_limits_are_refused) {
  CHECK_FAILS(bp::parse_safetensors(bytes_of(std::string(16, '\xff'))), "the limit is 100000000");
  CHECK_FAILS(with_fields(R"("more":)" + std::string(1'000'000, '[')), "more than 64 deep");
  std::string ones = R"("shape":[)";
  for (int dim = 0; dim < 33; ++dim) ones += "1,";
  CHECK_FAILS(with_fields(ones), "at most 32 dims");
}

BOOST_AUTO_TEST_CASE(limits_are_checked_before_anything_is_parsed) {
  // The first entry is wrong too, and would stop the parser.
  const auto repeated = [](const std::string& item, int count) {
    std::string items = item;
    for (int i = 1; i < count; ++i) (items += ',') += item;
    return items;
  };
  CHECK_FAILS(with_header('{' + repeated(R"("":1)", 1'000'001) + '}'), "at most 1000000 tensors");
  CHECK_FAILS(with_header(R"({"__metadata__":{},)" + repeated(R"("":1)", 1'000'000) + '}'), "must be an object");
  CHECK_FAILS(with_header(R"({"__metadata__":{)" + repeated(R"("":1)", 1'000'001) + "}}"), "pairs of metadata");
  CHECK_FAILS(with_header(R"({"":1,"x":{"shape":[)" + repeated("1", 33) + "]}}"), "tensor \"x\"", "at most 32 dims");
  CHECK_FAILS(with_header(R"({"":1,"x":{"more":)" + std::string(65, '[')), "tensor \"x\"", "more than 64 deep");

  const std::string at_the_limits = bp::message(
      R"("dtype":"U8","data_offsets":[0,1],"shape":[)", repeated("1", 32), R"(],"long":[)", repeated("1", 40),
      R"(],"text":"\")", std::string(99, '['), R"(","deep":)", std::string(64, '['), std::string(64, ']'));
  BOOST_TEST(with_fields(at_the_limits, "1")["x"].rank() == 32);
}

BOOST_AUTO_TEST_CASE(other_formats_are_refused_by_name) {
  CHECK_FAILS(bp::parse_safetensors(bytes_of("\x93NUMPY\1 and so on")), "a .npy file");
  CHECK_FAILS(bp::parse_safetensors(bytes_of("PK\3\4 and so on")), "torch.save");
  CHECK_FAILS(bp::parse_safetensors(bytes_of("version https://git-lfs")), "Git LFS");
  CHECK_FAILS(bp::parse_safetensors({}), "empty");
  // This length starts as a pickle does.
  BOOST_TEST(with_header("{}" + std::string(0x280 - 2, ' ')).tensors.empty());
}

BOOST_AUTO_TEST_CASE(a_damaged_file_is_read_or_refused) {
  check_damaged_copies(read_file(from_python("native")),
                       [](const std::string& file) { bp::parse_safetensors(bytes_of(file)); });
}

BOOST_AUTO_TEST_CASE(a_tensor_of_a_dtype_that_we_lack_is_an_error_only_where_it_is_used) {
  const Scratch scratch;
  for (const std::string dtype : {"F8_E8M0", "F4", "C128", "NOT_YET_INVENTED"}) {
    const std::string header = R"({"__metadata__":{"k":"v"},"odd":{"dtype":")" + dtype +
                               R"(","shape":[1],"data_offsets":[0,8]},)" + bytes_entry("plain", 8, 9) + '}';
    const std::string path = scratch.write("mixed", with_length(header, 8) + "12345678\7");
    BOOST_TEST(bp::load_safetensors_metadata(path).at("k") == "v");
    const bp::Safetensors file = bp::load_safetensors(path);
    BOOST_TEST(is_close(file["plain"], {7}));
    BOOST_TEST((file.contains("odd") && file.tensors.size() == 2 && file.unreadable.size() == 1));
    CHECK_FAILS(file["odd"], "tensor \"odd\"", dtype, "BF16");
    CHECK_FAILS(bp::save_safetensors(scratch.path("copy"), file.tensors), "\"odd\" is undefined");

    const bp::NamedTensors plain{{"plain", bp::tensor({0})}};
    CHECK_FAILS(bp::restore(path, plain), "extra tensor \"odd\"");
    CHECK_FAILS(bp::restore(file.tensors, plain), "extra tensor \"odd\"");
    const bp::NamedTensors both{plain[0], {"odd", bp::zeros({1})}};
    CHECK_FAILS(bp::restore(path, both, {.allow_missing = true}), "tensor \"odd\"", dtype);
    CHECK_FAILS(bp::restore(file.tensors, both), "tensor \"odd\"", "undefined");
    bp::restore(path, plain, {.allow_extra = true});
    BOOST_TEST(is_close(plain[0].tensor, {7}));
  }
}

BOOST_AUTO_TEST_CASE(names_are_found_after_the_list_has_been_edited) {
  bp::Safetensors file = native_contents();
  std::ranges::reverse(file.tensors);
  file.tensors[0].name = "added";
  for (const auto& [name, tensor] : file.tensors) BOOST_TEST(file[name].handle() == tensor.handle());
}

BOOST_AUTO_TEST_CASE(a_file_can_be_bound_to_two_names) {
  auto [tensors, metadata] = native_contents();
  tensors.pop_back();
  const auto& [all, same_metadata] = static_cast<const bp::Safetensors&>(native_contents());
  BOOST_TEST((all.size() == tensors.size() + 1 && metadata == same_metadata));
}

BOOST_AUTO_TEST_SUITE_END()
