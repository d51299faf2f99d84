#include "adapters.hpp"

#include <backplane/safetensors.hpp>
#include <charconv>
#include <iomanip>
#include <sstream>

namespace {

constexpr std::string_view peft_prefix = "base_model.model.transformer.";

std::vector<std::pair<std::string, Conv1D*>> adaptable_layers(Gpt2& model) {
  std::vector<std::pair<std::string, Conv1D*>> layers;
  for (std::size_t i = 0; i < model.h.size(); ++i) {
    const Block& block = *model.h[i];
    layers.emplace_back(bp::message("h.", i, ".attn.c_attn"), &block.attn.c_attn);
    layers.emplace_back(bp::message("h.", i, ".attn.c_proj"), &block.attn.c_proj);
    layers.emplace_back(bp::message("h.", i, ".mlp.c_fc"), &block.mlp.c_fc);
    layers.emplace_back(bp::message("h.", i, ".mlp.c_proj"), &block.mlp.c_proj);
  }
  return layers;
}

bp::NamedTensors adapter_tensors(const Gpt2& model) {
  bp::NamedTensors tensors = model.named_parameters();
  std::erase_if(tensors, [](const bp::NamedTensor& named) { return named.name.find(".lora_") == std::string::npos; });
  return tensors;
}

template <class Number>
Number positive_setting(const std::filesystem::path& path, const bp::Metadata& metadata, const std::string& key) {
  bp::require(metadata.contains(key), path.string(), ": is no file of adapters: its metadata lacks ", key);
  const std::string& text = metadata.at(key);
  Number number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  bp::require(end == text.data() + text.size() && number > 0 && std::isfinite(number), path.string(), ": ", key,
              " must be a positive number, but is \"", text, '"');
  return number;
}

}  // namespace

Adapters add_adapters(Gpt2& model, const AdapterOptions& options) {
  bp::require(options.alpha > 0 && std::isfinite(options.alpha), "alpha must be positive, but is ", options.alpha);
  for (const auto& [name, layer] : adaptable_layers(model)) {
    const auto is_named = [&path = name](const std::string& target) { return path.ends_with('.' + target); };
    if (std::ranges::none_of(options.targets, is_named)) continue;
    const int64_t inputs = layer->weight.size(0);
    const double bound = 1 / std::sqrt(inputs);  // nn.Linear's
    layer->add_adapter(nn::init::uniform(bp::empty({options.rank, inputs}), -bound, bound),
                       bp::zeros({layer->weight.size(1), options.rank}), options.alpha / options.rank);
  }
  return {adapter_tensors(model), options.rank, options.alpha};
}

Adapters load_adapters(Gpt2& model, const std::filesystem::path& path) {
  const bp::Metadata metadata = bp::load_safetensors_metadata(path);
  const auto rank = positive_setting<int64_t>(path, metadata, "r");
  const auto alpha = positive_setting<double>(path, metadata, "lora_alpha");
  const Weights weights(path, peft_prefix);
  for (const auto& [name, layer] : adaptable_layers(model)) {
    const Weights own = weights / name;
    if (!own.contains("lora_A.weight")) continue;
    const bp::Tensor a = own.take("lora_A.weight", {rank, layer->weight.size(0)});
    layer->add_adapter(a, own.take("lora_B.weight", {layer->weight.size(1), rank}), alpha / rank);
  }
  weights.require_all_taken();
  Adapters adapters{adapter_tensors(model), rank, alpha};
  bp::require(!adapters.tensors.empty(), path.string(), ": has no tensors");
  return adapters;
}

void save_adapters(const Adapters& adapters, const std::filesystem::path& path) {
  bp::NamedTensors tensors = adapters.tensors;
  for (bp::NamedTensor& named : tensors) named.name.insert(0, peft_prefix);
  std::ostringstream alpha;
  alpha << std::setprecision(17) << adapters.alpha;
  bp::save_safetensors(path, tensors, {{"r", std::to_string(adapters.rank)}, {"lora_alpha", alpha.str()}});
}

void require_place_for_adapters(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  bp::require(fs::is_directory(fs::absolute(path).parent_path()), path.string(), ": its folder does not exist");
  if (!fs::exists(path)) return;
  bool holds_adapters = false;
  try {
    holds_adapters = fs::is_regular_file(path) && bp::load_safetensors_metadata(path).contains("lora_alpha");
  } catch (const bp::Error& error) {
    if (error.kind() != bp::ErrorKind::refused_input) throw;
  }
  bp::require(holds_adapters, path.string(), ": exists and is no file of adapters, so it is not replaced");
}
