#include "shard_index.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "json_text.hpp"
#include "messages.hpp"
#include "safetensors_limits.hpp"

namespace backplane::files {
namespace {

constexpr std::size_t max_shard_path_bytes = 4096;

std::string shard_path(const std::string& text) {
  require(!text.empty() && text.size() <= max_shard_path_bytes && text.find('\0') == std::string::npos, "its shard ",
          in_quotes(text), " is no name of a file");
  const std::filesystem::path path(text);
  // Not even "a/../b" may pass, since `a` may be a link.
  require(path.is_relative() && std::count(path.begin(), path.end(), "..") == 0, "its shard ", in_quotes(text),
          " must lie within the index's folder, with no \"..\" in its path");
  return path.lexically_normal().string();
}

/// Takes the JSON as a stream of events, since a tree of it would hide repeated keys.
class IndexReader final : public nlohmann::json::json_sax_t {
 public:
  explicit IndexReader(std::string_view text) : text_(text) {}

  ShardIndex read() {
    nlohmann::json::sax_parse(text_, this);
    require(sections_.contains("weight_map"), "this is JSON, but no checkpoint's index: it has no \"weight_map\"");
    return std::move(index_);
  }

  bool null() override { return other("null"); }
  bool boolean(bool value) override { return scalar(message(value)); }
  bool number_integer(number_integer_t value) override { return scalar(message(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(message(value)); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return scalar(message(value)); }
  bool binary(binary_t& /*value*/) override { return other("binary data"); }

  bool string(string_t& value) override {
    if (depth_ != 2 || section_ != "weight_map") return scalar(value);
    within_tensor(
        key_, [&] { require(index_.shard_of.emplace(key_, shard_path(value)).second, "the weight_map has it twice"); });
    return true;
  }

  bool key(string_t& text) override {
    if (depth_ == 1) require(sections_.insert(section_ = text).second, "the index has ", in_quotes(text), " twice");
    if (depth_ == 2) key_ = std::move(text);
    return true;
  }

  bool start_object(std::size_t /*size*/) override { return (depth_ < 2 || other("an object")) && nest(1); }
  bool start_array(std::size_t /*size*/) override {
    if (depth_ == 1 && section_ == "metadata") section_.clear();
    return other("a list") && nest(1);
  }
  bool end_object() override { return nest(-1); }
  bool end_array() override { return nest(-1); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view before = text_.substr(0, std::max<std::size_t>(position, 1) - 1);
    fail("the index is not valid JSON at its line ", std::ranges::count(before, '\n') + 1, ": ",
         json_error_cause(error));
  }

 private:
  bool nest(int levels) {
    depth_ += levels;
    return true;
  }

  bool scalar(const std::string& text) {
    if (depth_ != 2 || section_ != "metadata") return other(in_quotes(text));
    require(index_.metadata.emplace(key_, text).second, "the metadata has ", in_quotes(key_), " twice");
    return true;
  }

  /// Writers add members of their own, so all is passed over but a fault in the weight_map.
  bool other(std::string_view found) const {
    require(depth_ > 0, "the index must be a JSON object, but it is ", found);
    if (section_ != "weight_map") return true;
    require(depth_ > 1, "the weight_map must be an object, but it is ", found);
    fail("tensor ", in_quotes(key_), ": its shard must be the name of a file, but it is ", found);
  }

  std::string_view text_;
  ShardIndex index_;
  int depth_ = 0;
  std::set<std::string> sections_;
  /// The latest keys of the root, and of an object in it.
  std::string section_;
  std::string key_;
};

}  // namespace

bool is_shard_index(const Source& source, const std::filesystem::path& path) {
  // The limit on a header's length leaves the upper four of its eight bytes null.
  const std::string start = source.start(8);
  if (start.size() >= 8 && from_little_endian(start.substr(4, 4)) == 0) return false;
  return path.extension() == ".json" || start.starts_with('{');
}

ShardIndex read_shard_index(const Source& source) {
  require_index_length(source.size());
  const std::string text = source.text(0, source.size(), "the index");
  // The JSON library would take a null character for the end.
  require(text.find('\0') == std::string::npos, "the index has null bytes, as UTF-16 has; save it as UTF-8");
  require_index_limits(text);
  return IndexReader(text).read();
}

}  // namespace backplane::files
