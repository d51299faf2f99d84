#include "safetensors_header.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "json_text.hpp"
#include "messages.hpp"
#include "safetensors_limits.hpp"

namespace backplane::files {
namespace {

constexpr uint64_t length_bytes = 8;
constexpr std::string_view metadata_key = "__metadata__";

std::string foreign_dtype_text(std::string_view name) {
  std::vector<std::string_view> known;
  for (const StoredType& type : stored_types()) {
    if (!type.safetensors_name.empty()) known.push_back(type.safetensors_name);
  }
  return message("the dtype is ", in_quotes(name), ", but only these can be read: ", known);
}

/// Takes the JSON as a stream of events. A tree of it would hide repeated keys, and could be many times the file's
/// size.
class HeaderReader final : public nlohmann::json::json_sax_t {
 public:
  /// Offsets in the result count from the end of the header.
  SafetensorsHeader read(const std::string& text) {
    try {
      nlohmann::json::sax_parse(text, this);
    } catch (const Error& error) {
      if (place_ == Place::outside || place_ == Place::root || place_ == Place::metadata) throw;
      fail(error.kind(), "tensor ", in_quotes(name_), ": ", error.what());
    }
    return std::move(header_);
  }

  bool null() override { return at_metadata() ? first_metadata() : other("null"); }
  bool boolean(bool /*value*/) override { return other("a bool"); }
  bool number_integer(number_integer_t /*value*/) override { return other("a negative number"); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return other(in_quotes(text)); }
  bool binary(binary_t& /*value*/) override { return other("binary data"); }

  bool number_unsigned(number_unsigned_t value) override {
    if (place_ != Place::list || value > INT64_MAX) return other(message(value));
    (key_ == "shape" ? shape_ : offsets_).push_back(static_cast<int64_t>(value));
    return true;
  }

  bool string(string_t& value) override {
    if (place_ == Place::metadata) {
      require(header_.metadata.emplace(key_, std::move(value)).second, "the metadata has ", in_quotes(key_), " twice");
    } else if (place_ == Place::tensor && key_ == "dtype") {
      dtype_ = std::move(value);
    } else {
      other("a string");
    }
    return true;
  }

  bool key(string_t& text) override {
    if (unknown_depth_ > 0) return true;
    (place_ == Place::root ? name_ : key_) = text;
    if (place_ == Place::tensor && at_known_field()) require(fields_.insert(text).second, text, " appears twice");
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    if (place_ == Place::outside) return move_to(Place::root);
    if (at_metadata()) return first_metadata() && move_to(Place::metadata);
    if (place_ != Place::root) return start_unknown("an object");
    fields_.clear();
    shape_ = offsets_ = Shape();
    return move_to(Place::tensor);
  }

  bool end_object() override {
    if (unknown_depth_ > 0) return end_unknown();
    if (place_ == Place::tensor) add_entry();
    return move_to(place_ == Place::root ? Place::outside : Place::root);
  }

  bool start_array(std::size_t /*size*/) override {
    const bool is_list = place_ == Place::tensor && (key_ == "shape" || key_ == "data_offsets");
    return is_list ? move_to(Place::list) : start_unknown("a list");
  }

  bool end_array() override { return unknown_depth_ > 0 ? end_unknown() : move_to(Place::tensor); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    fail("the header is not valid JSON at its byte ", position, ": ", json_error_cause(error));
  }

 private:
  enum class Place { outside, root, metadata, tensor, list };

  bool move_to(Place place) {
    place_ = place;
    return true;
  }
  bool at_metadata() const { return place_ == Place::root && name_ == metadata_key; }
  bool at_known_field() const { return key_ == "dtype" || key_ == "shape" || key_ == "data_offsets"; }

  bool first_metadata() {
    require(!std::exchange(has_metadata_, true), "the header has ", metadata_key, " twice");
    return true;
  }

  /// Only a tensor's unknown field, which Python's library skips too, may hold a value of any kind.
  bool other(std::string_view found) const {
    require(place_ != Place::outside, "the header must be a JSON object, but it is ", found);
    if (place_ == Place::root) fail("in the header, ", in_quotes(name_), " must be an object, but it is ", found);
    if (place_ == Place::metadata) fail("the metadata's ", in_quotes(key_), " must be a string, but it is ", found);
    require(place_ != Place::list, key_, " must hold integers from 0 to 2^63 - 1, but it holds ", found);
    require(!at_known_field(), key_, " must be ", key_ == "dtype" ? "a string" : "a list", ", but it is ", found);
    return true;
  }
  bool start_unknown(std::string_view found) {
    ++unknown_depth_;
    return other(found);
  }
  bool end_unknown() {
    --unknown_depth_;
    return true;
  }

  void add_entry() {
    for (const char* field : {"dtype", "shape", "data_offsets"}) require(fields_.contains(field), field, " is missing");
    require(offsets_.size() == 2 && offsets_[0] <= offsets_[1], "data_offsets must be a start and an end, but it is ",
            offsets_);
    const auto bytes = static_cast<uint64_t>(offsets_[1] - offsets_[0]);
    StoredArray array{nullptr, {shape_.begin(), shape_.end()}, static_cast<uint64_t>(offsets_[0])};
    // The format keeps gaining dtypes. The offsets alone say where a tensor of an unknown one lies.
    const auto type = dtype_.empty() ? stored_types().end()
                                     : std::ranges::find(stored_types(), dtype_, &StoredType::safetensors_name);
    if (type != stored_types().end()) {
      array.type = &*type;
      require(array.bytes() == bytes, dtype_, " of shape ", shape_, " needs ", array.bytes(),
              " bytes, but data_offsets is ", offsets_);
    }
    header_.entries.push_back({name_, std::move(array), bytes, type == stored_types().end() ? dtype_ : ""});
  }

  SafetensorsHeader header_;
  Place place_ = Place::outside;
  int unknown_depth_ = 0;
  bool has_metadata_ = false;
  /// The latest keys of the root, and of an object in it.
  std::string name_;
  std::string key_;
  // The tensor being read.
  std::set<std::string> fields_;
  std::string dtype_;
  Shape shape_;
  Shape offsets_;
};

void require_exact_cover(const Source& source, uint64_t data_start, std::vector<SafetensorsEntry>& entries) {
  std::ranges::sort(entries, {}, [](const auto& entry) { return std::pair(entry.array.offset, entry.bytes); });
  uint64_t end = data_start;
  std::string_view previous;
  for (const SafetensorsEntry& entry : entries) {
    const StoredArray& array = entry.array;
    within_tensor(entry.name, [&] {
      if (array.offset < end) fail("its bytes overlap those of ", in_quotes(previous));
      require(array.offset == end, "the ", array.offset - end, " bytes before it belong to no tensor");
      source.require_bytes(array.offset, entry.bytes, "its data");
    });
    end += entry.bytes;
    previous = entry.name;
  }
  require(end == source.size(), "the last ", source.size() - end, " bytes of the file belong to no tensor");
}

}  // namespace

SavedTensor SafetensorsEntry::saved(std::function<Tensor(const StoredArray&)> read) const {
  if (array.type == nullptr) return {{}, float32, {}, foreign_dtype_text(foreign_dtype)};
  return {array.shape, array.type->dtype, [read = std::move(read), stored = array] { return read(stored); }, {}};
}

SafetensorsHeader read_safetensors_header(const Source& source) {
  require(source.size() > 0, "the file is empty");
  const uint64_t length = source.little_endian(0, length_bytes, "the header's length");
  if (const std::string start = source.start(16); length > source.size() && start.find('{') != length_bytes) {
    const std::string_view format = likely_format(start);
    require(format.empty(), "this is not a safetensors file: it looks like ", format);
  }
  require_header_length(length);
  const std::string text = source.text(length_bytes, length, "the header");
  // The JSON library would skip a byte-order mark, and take a null character for the end.
  require(!text.starts_with("\xEF\xBB\xBF"), "the header is not valid JSON: it starts with a byte-order mark");
  require(text.find('\0') == std::string::npos, "the header is not valid JSON: it has a null character in it");
  require_header_limits(text);

  SafetensorsHeader header = HeaderReader().read(text);
  std::vector<SafetensorsEntry>& entries = header.entries;
  const auto sort_by_name = [&] { std::ranges::sort(entries, {}, &SafetensorsEntry::name); };
  sort_by_name();
  const auto duplicate = std::ranges::adjacent_find(entries, {}, &SafetensorsEntry::name);
  if (duplicate != entries.end()) fail("the header has two tensors named ", in_quotes(duplicate->name));
  for (SafetensorsEntry& entry : entries) entry.array.offset += length_bytes + length;
  require_exact_cover(source, length_bytes + length, entries);
  sort_by_name();
  return header;
}

std::string safetensors_header(const NamedTensors& tensors, const Metadata& metadata) {
  std::string members;
  for (const auto& [key, value] : metadata) {
    members += message(members.empty() ? "" : ",", json_string(key, "the metadata's key"), ':',
                       json_string(value, "the metadata's value"));
  }
  if (!metadata.empty()) members = message('"', metadata_key, "\":{", members, '}');

  std::set<std::string_view> names;
  uint64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    require(name != metadata_key, "no tensor may be named ", metadata_key);
    if (!names.insert(name).second) fail("two tensors are named ", in_quotes(name));
    require(tensor.dtype() != complex128, in_quotes(name), " is complex128, which safetensors does not have: save its ",
            "view_as_real, convert it to complex64, or use save_npz");
    const uint64_t begin = std::exchange(end, end + tensor.numel() * element_size(tensor.dtype()));
    members += message(members.empty() ? "" : ",", json_string(name, "the name"), R"(:{"dtype":")",
                       stored_type_of(tensor.dtype()).safetensors_name, R"(","shape":)",
                       nlohmann::json(std::vector(tensor.shape().begin(), tensor.shape().end())).dump(),
                       R"(,"data_offsets":[)", begin, ',', end, "]}");
  }
  std::string text = message('{', members, '}');
  text.append((length_bytes - text.size() % length_bytes) % length_bytes, ' ');
  require_header_limits(text);
  return little_endian_bytes(text.size(), length_bytes) + text;
}

}  // namespace backplane::files
