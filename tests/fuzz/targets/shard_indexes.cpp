// The index of a sharded checkpoint: it gives the tensors of its folder's shards, and never one from outside.
#include <backplane/create.hpp>
#include <backplane/safetensors.hpp>

#include "fuzz/target.hpp"
#include "support/scratch.hpp"

namespace backplane::fuzz {
namespace {

struct ShardFolder {
  ShardFolder() {
    scratch.write("model/index.json", "");
    save_safetensors(scratch.path("model/1"), {{"a", scalar(1)}, {"b", scalar(1)}});
    save_safetensors(scratch.path("model/2"), {{"b", scalar(1)}, {"c", scalar(1)}});
    save_safetensors(scratch.path("1"), {{"a", scalar(0)}});
  }

  Scratch scratch;
};

bool run_shard_index(std::string_view input) {
  static const ShardFolder folder;
  // Text that starts so is never taken for a safetensors file.
  const std::string path = folder.scratch.write("model/index.json", message("        ", input));
  Safetensors file;
  if (const std::optional<std::string> refusal = refusal_of([&] { file = load_safetensors(path); })) {
    expect(mentions(*refusal, path), "no file is named: ", *refusal);
    return false;
  }
  for (const auto& [name, tensor] : file.tensors) expect(tensor.item() == 1, name, " comes from outside the folder");
  expect(load_safetensors_metadata(path) == file.metadata, "its metadata is another when it is read alone");
  return true;
}

std::vector<std::string> shard_index_seeds() {
  return {R"({"metadata":{"total_size":24,"note":"é","more":[1.5,null,{"x":true}]},"weight_map":{"a":"1","b":"2"}})",
          R"({"weight_map": {"c": "./2"}, "metadata": {"total_parameters": 300}})", R"({"weight_map":{"a":"../1"}})"};
}

}  // namespace

const Target shard_indexes{"shard_indexes", run_shard_index, shard_index_seeds};

}  // namespace backplane::fuzz
