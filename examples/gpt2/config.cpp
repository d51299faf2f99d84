#include "config.hpp"

#include <backplane/error.hpp>
#include <nlohmann/json.hpp>

#include "files.hpp"

namespace bp = backplane;

Config read_config(const std::filesystem::path& path) {
  using Json = nlohmann::json;
  const Json file = read_json_object(path);
  const auto read = [&]<class T>(const char* key, T& value, const std::string& needed, const auto& is_valid) {
    const auto found = file.find(key);
    if (found == file.end() || found->is_null()) return;
    bp::require(is_valid(*found), path.string(), ": ", key, " must be ", needed, ", but is ",
                found->is_primitive() ? found->dump() : bp::message("an ", found->type_name()));
    value = found->get<T>();
  };
  const auto read_size = [&](const char* key, int64_t& size) {
    read(key, size, "a positive integer below 2^31",
         [](const Json& value) { return value.is_number_unsigned() && value > 0 && value <= INT32_MAX; });
  };
  const auto read_fraction = [&](const char* key, double& fraction) {
    read(key, fraction, "from 0 to 1", [](const Json& value) { return value.is_number() && value >= 0 && value <= 1; });
  };
  const auto require_usual = [&](const char* key, Json usual) {
    read(key, usual, usual.dump(), [&](const Json& value) { return value == usual; });
  };

  require_usual("model_type", "gpt2");
  require_usual("activation_function", "gelu_new");
  require_usual("scale_attn_weights", true);
  require_usual("scale_attn_by_inverse_layer_idx", false);
  require_usual("add_cross_attention", false);

  Config config;
  read_size("vocab_size", config.vocab_size);
  read_size("n_positions", config.n_positions);
  read_size("n_embd", config.n_embd);
  read_size("n_layer", config.n_layer);
  read_size("n_head", config.n_head);
  config.n_inner = 4 * config.n_embd;
  read_size("n_inner", config.n_inner);
  read_fraction("layer_norm_epsilon", config.layer_norm_epsilon);
  read_fraction("embd_pdrop", config.embd_pdrop);
  read_fraction("attn_pdrop", config.attn_pdrop);
  read_fraction("resid_pdrop", config.resid_pdrop);
  read("tie_word_embeddings", config.tie_word_embeddings, "true or false",
       [](const Json& value) { return value.is_boolean(); });
  bp::require(config.n_embd % config.n_head == 0, path.string(), ": n_embd is ", config.n_embd,
              ", which does not divide among ", config.n_head, " heads");
  return config;
}
