// npy, npz and safetensors: a file costs no more memory than it can fill, and what was read survives saving and
// loading.
#include <backplane/npy.hpp>
#include <backplane/safetensors.hpp>

#include "fuzz/bounded_memory.hpp"
#include "fuzz/target.hpp"
#include "fuzz/tensor_spec.hpp"
#include "support/scratch.hpp"

namespace backplane::fuzz {
namespace {

const Scratch& file_folder() {
  static const Scratch folder;
  return folder;
}

template <class Parse>
auto parsed_within_its_size(std::string_view input, Parse parse, std::size_t unpacking = 1) {
  // A byte may be widened to an int64.
  const std::size_t widening = 8 * unpacking;
  const BoundedMemory memory;
  std::optional<decltype(parse({}))> parsed;
  refusal_of([&] { parsed = parse(std::as_bytes(std::span(input))); });
  expect(memory.requested_bytes() <= widening * input.size(), "it asks for ", memory.requested_bytes(), " bytes");
  return parsed;
}

bool run_npy(std::string_view input) {
  const std::optional<Tensor> tensor = parsed_within_its_size(input, parse_npy);
  if (!tensor) return false;
  const std::string path = file_folder().path("again.npy");
  save_npy(path, *tensor);
  expect(are_identical(load_npy(path), *tensor), "it changes when it is saved");
  return true;
}

/// Checks that each tensor that could not be read says why, and returns the others.
NamedTensors readable_tensors(const TensorFile& file) {
  NamedTensors tensors = file.tensors;
  std::erase_if(tensors, [&](const NamedTensor& named) { return file.unreadable.contains(named.name); });
  expect(std::ranges::all_of(tensors, &Tensor::defined, &NamedTensor::tensor), "a tensor is undefined with no cause");
  return tensors;
}

void expect_same(const NamedTensors& again, const NamedTensors& tensors) {
  const auto are_same = [](const NamedTensor& a, const NamedTensor& b) {
    return a.name == b.name && are_identical(a.tensor, b.tensor);
  };
  expect(std::ranges::equal(again, tensors, are_same), "it changes when it is saved");
}

bool run_safetensors(std::string_view input) {
  const std::optional<Safetensors> file = parsed_within_its_size(input, parse_safetensors);
  if (!file) return false;
  const std::string path = file_folder().path("again.safetensors");
  const NamedTensors tensors = readable_tensors(*file);
  save_safetensors(path, tensors, file->metadata);
  const Safetensors again = load_safetensors(path);
  expect(again.metadata == file->metadata, "its metadata changes when it is saved");
  expect_same(again.tensors, tensors);
  return true;
}

bool run_npz(std::string_view input) {
  constexpr std::size_t best_of_deflate = 1033;
  const std::optional<TensorFile> file = parsed_within_its_size(input, parse_npz, best_of_deflate);
  if (!file) return false;
  const std::string path = file_folder().path("again.npz");
  const NamedTensors tensors = readable_tensors(*file);
  if (const auto refusal = refusal_of([&] { save_npz(path, tensors, {.compressed = input.size() % 2 == 0}); })) {
    expect(mentions(*refusal, "the name "), "it cannot be saved: ", *refusal);
    return false;
  }
  expect_same(load_npz(path).tensors, tensors);
  return true;
}

std::vector<std::string> npz_seeds() {
  std::vector<std::string> seeds;
  const std::string path = file_folder().path("seed.npz");
  for (const bool compressed : {false, true}) {
    for (const NamedTensors& tensors : {NamedTensors{{"x", zeros({40})}}, {{"a", scalar(1)}, {"b/c", scalar(true)}}}) {
      save_npz(path, tensors, {.compressed = compressed});
      seeds.push_back(read_file(path));
    }
  }
  return seeds;
}

/// A header's length is found anew after a mutation, which would otherwise seldom get past it: the text before the
/// first '@' is taken as the header, and the rest as the data. Input with no '@' is taken as a whole file.
std::string framed(std::string_view input, std::string_view magic, std::size_t length_bytes) {
  const std::size_t length = input.find('@');
  if (length == std::string_view::npos) return std::string(input);
  std::string file(magic);
  for (std::size_t i = 0; i < length_bytes; ++i) file += static_cast<char>(length >> (8 * i));
  return message(file, input.substr(0, length), input.substr(length + 1));
}

constexpr std::string_view npy_version_1("\x93NUMPY\x01\x00", 8);
constexpr std::string_view npy_version_2("\x93NUMPY\x02\x00", 8);

std::vector<std::string> npy_seeds() {
  std::vector<std::string> seeds{"{u'descr': u'<f8', \"fortran_order\": False, 'shape': (0L, 3L)}\n@"};
  for (const char* type : {"<f4", ">f8", "|b1", "<f2", "|i1", ">i2", "<u4", "<u8", "=i8"}) {
    const std::string data(6 * static_cast<std::size_t>(type[2] - '0'), '\x3C');
    seeds.push_back(message("{'descr': '", type, "', 'fortran_order': ", seeds.size() % 2 == 0 ? "True" : "False",
                            ", 'shape': (2, 3), }@", data));
  }
  seeds.push_back(framed(seeds[1], npy_version_1, 2));
  seeds.push_back(framed(seeds[2], npy_version_2, 4));
  return seeds;
}

std::vector<std::string> safetensors_seeds() {
  std::vector<std::string> seeds{
      R"({"__metadata__":{"k":"v\n","é":""},"e":{"dtype":"I64","shape":[0,2],"data_offsets":[0,0],"x":[{"y":null}]}} @)"};
  for (const char* type : {"F16", "BF16", "I16", "U16", "F4"}) {
    seeds.push_back(message(R"({"a":{"dtype":")", type, R"(","shape":[2],"data_offsets":[1,5]},)",
                            R"("b":{"dtype":"F8_E4M3","shape":[],"data_offsets":[0,1]}}@12345)"));
  }
  seeds.emplace_back(
      R"({"w":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]},"m":{"dtype":"BOOL","shape":[1],"data_offsets":[4,5]}}@12345)");
  seeds.push_back(framed(seeds[0], "", 8));
  seeds.push_back(framed(seeds[1], "", 8));
  return seeds;
}

}  // namespace

const Target npy_files{"npy", [](std::string_view input) { return run_npy(framed(input, npy_version_1, 2)); },
                       npy_seeds};
const Target npz_files{"npz", run_npz, npz_seeds};
const Target safetensors_files{
    "safetensors", [](std::string_view input) { return run_safetensors(framed(input, "", 8)); }, safetensors_seeds};

}  // namespace backplane::fuzz
