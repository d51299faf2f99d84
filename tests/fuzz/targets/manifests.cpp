// Manifests and their hints. They are read, and no library that they name is ever loaded.
#include <backplane/registry.hpp>

#include "calls/draw.hpp"
#include "fuzz/bounded_memory.hpp"
#include "fuzz/target.hpp"
#include "inputs/hints.hpp"
#include "manifest/manifest.hpp"
#include "manifest/text_file.hpp"
#include "support/scratch.hpp"

namespace backplane::fuzz {
namespace {

const Scratch& manifest_folder() {
  static const Scratch folder;
  [[maybe_unused]] static const std::array others{
      folder.write("more/ops.toml", "[[plugin]]\nlibrary = \"more\"\n"),
      folder.write("more/back.toml", "include = [\"ops.toml\"]\n"),
      folder.write("loop.toml", "include = [\"ops.toml\"]\n"),
  };
  return folder;
}

/// Only files of that folder are to be read.
bool may_include_from_outside(const std::string& file) {
  constexpr std::size_t longest = 1 << 14;
  toml::table document;
  try {
    document = toml::parse(internal::read_text_file(file, longest));
  } catch (const toml::parse_error&) {
    return false;
  }
  const toml::array* patterns = document["include"].as_array();
  return patterns != nullptr && std::ranges::any_of(*patterns, [](const toml::node& node) {
           const std::string path = message('/', node.value_or(""));
           return mentions(path, "//") || mentions(path, "/.") || mentions(path, "\\");
         });
}

bool gives_every_shape(const gradcheck::Domain& domain) {
  return std::ranges::all_of(domain.args, [](const gradcheck::ArgumentHint& arg) {
    return std::ranges::all_of(arg.tensors, [](const gradcheck::TensorHint& hint) { return hint.shape.has_value(); });
  });
}

/// A hint that was accepted gives a call, or says why it cannot.
void draw_calls(const gradcheck::Hints& hints, const std::string& name) {
  if (api().find_operator(name.c_str()) == nullptr) return;
  const BoundedMemory memory;
  Generator random(1);
  for (const gradcheck::Domain& domain : hints.domains_for(Operator(name))) {
    if (!gives_every_shape(domain)) continue;
    refusal_of([&] { gradcheck::draw_case(Operator(name), {.domain = &domain}, 0, random); });
  }
}

bool run_manifest(std::string_view input) {
  const std::string file = manifest_folder().write("ops.toml", std::string(input));
  bool leaves_folder = false;
  if (refusal_of([&] { leaves_folder = may_include_from_outside(file); }) || leaves_folder) return false;

  std::optional<gradcheck::Hints> hints;
  if (const std::optional<std::string> refusal = refusal_of([&] { hints.emplace(std::vector{file}).validate(); })) {
    expect(refusal->starts_with(manifest_folder().path("")), "no place is given: ", *refusal);
    return false;
  }
  const internal::Manifest manifest = internal::read_manifest(file);
  for (const internal::CheckEntry& check : manifest.checks)
    draw_calls(*hints, (*check.table)["operators"][0].value_or(""));
  return true;
}

std::vector<std::string> manifest_seeds() {
  return {R"(format = 1  # a comment
include = ["more/*.toml", 'more/ops.toml']
[[plugin]]
library = """swish"""
operators = ["swish"]
optional = true
override = false
[[check]]
operators = ["swish"]
)",
          R"(include = ["loop.toml", "more"])",
          R"([[check]]
operators = ["cholesky", "inv"]
args.a = { shape = "*batch n n", kind = "spd", range = [-inf, 2.5] }
max_size = 8
empty = true
)",
          R"([[check]]
operators = ["gather"]
args.x = { shape = "m #n", kind = "simplex" }
args.dim = [0, "n-1"]
args.index = { shape = "m 2*k+1", dtype = "int64", range = [0, "m"] }
)",
          R"([[check]]
operators = ["vector_norm"]
args = { x = { shape = "m n", kind = "full_rank" }, ord = [0.5, 2], dim = [[0, 1], {}, 1], keepdim = [true] }
[[check]]
operators = ["einsum"]
args.equation = ["ij,jk"]
args.operands = ["m m", { shape = "m m", kind = "separated", range = [0, 1] }]
[[check]]
operators = ["sum"]
skip = "a reason"
)"};
}

}  // namespace

const Target manifests{"manifests", run_manifest, manifest_seeds};

}  // namespace backplane::fuzz
