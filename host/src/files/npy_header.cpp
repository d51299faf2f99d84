#include "npy_header.hpp"

#include <charconv>
#include <set>

#include "messages.hpp"

namespace backplane::files {
namespace {

constexpr uint64_t max_npy_header_bytes = 1 << 20;

/// NumPy writes a kind and a size, but reads its one-letter codes and the names of its types too. C's long and a
/// pointer are taken to have 64 bits: if they had 32 for the writer, the data's length gives that away.
constexpr auto npy_spellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"b1", " ? bool bool_ bool8 "},
    {"i1", " b int8 byte "},
    {"i2", " h int16 short "},
    {"i4", " i int32 intc "},
    {"i8", " l q n p int64 int int_ int0 intp long longlong "},
    {"u1", " B uint8 ubyte "},
    {"u2", " H uint16 ushort "},
    {"u4", " I uint32 uintc "},
    {"u8", " L Q N P uint64 uint uint0 uintp ulong ulonglong "},
    {"f2", " e float16 half "},
    {"f4", " f float32 single "},
    {"f8", " d float64 float float_ double "},
    {"f16", " g f12 float96 float128 longdouble longfloat "},
    {"c8", " F complex64 csingle singlecomplex "},
    {"c16", " D complex128 complex complex_ cdouble cfloat "},
    {"c32", " G c24 complex192 complex256 clongdouble clongfloat longcomplex "},
    {"O", " object object_ "},
    {"S", " a c T str str_ bytes bytes_ string_ unicode unicode_ "},
    {"V", " void "},
});

/// As a kind and a size, such as "f8".
std::string usual_spelling(std::string_view code) {
  const std::string word = message(' ', code, ' ');
  for (const auto& [usual, others] : npy_spellings) {
    if (code.find(' ') == std::string_view::npos && others.find(word) != std::string_view::npos)
      return std::string(usual);
  }
  std::string usual(code);
  if (!usual.empty()) usual.erase(1, usual.find_first_not_of('0', 1) - 1);
  return usual;
}

/// What a type stands for, if no tensor can hold it.
std::string_view foreign_kind(std::string_view code) {
  if (code == "c32") return "complex long doubles";
  if (code.starts_with('O')) return "pickled Python objects";
  if (code.starts_with('M') || code.starts_with("datetime")) return "datetimes";
  if (code.starts_with('m') || code.starts_with("timedelta")) return "timedeltas";
  if (code.starts_with('S') || code.starts_with('U')) return "strings";
  if (code.starts_with('V')) return "raw bytes";
  return code == "f16" ? "long doubles" : "an unknown type";
}

void set_npy_type(StoredArray& array, std::string_view descr) {
  const std::string code = usual_spelling(descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0));
  const auto found = std::ranges::find(stored_types(), code, &StoredType::npy_name);
  if (code.empty() || found == stored_types().end()) {
    throw Unreadable(
        message("the array holds ", foreign_kind(code), " (", in_quotes(descr),
                "), but only bools, integers, floats of up to 64 bits and complex numbers made of those can be read"));
  }
  array.type = &*found;
  array.big_endian = descr.starts_with('>');
}

/// Reads `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}`, as any version of Python may have spelt it.
class NpyDictionary {
 public:
  explicit NpyDictionary(std::string_view text) : rest_(text) {}

  StoredArray parse() {
    StoredArray array;
    std::set<std::string_view> keys;
    items("{", "}", [&] {
      const std::string_view key = string();
      require(keys.insert(key).second, "the header has the key ", in_quotes(key), " twice");
      expect(":");
      value_of(key, array);
    });
    skip_space();
    if (!rest_.empty()) refuse("nothing after the dictionary");
    for (const std::string_view key : {"descr", "fortran_order", "shape"}) {
      require(keys.contains(key), "the header lacks the key ", in_quotes(key));
    }
    return array;
  }

 private:
  void value_of(std::string_view key, StoredArray& array) {
    if (key == "descr") {
      if (take("["))
        throw Unreadable("the array is structured, with named fields: save each field as an array of its own");
      set_npy_type(array, string());
    } else if (key == "fortran_order") {
      array.column_major = take("True");
      if (!array.column_major && !take("False")) refuse("True or False");
    } else if (key == "shape") {
      Shape shape;
      items("(", ")", [&] { shape.push_back(size()); });
      array.shape.assign(shape.begin(), shape.end());
    } else {
      fail("the header has the key ", in_quotes(key), ", but only descr, fortran_order and shape are known");
    }
  }

  template <class Item>
  void items(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!take(close)) {
      item();
      if (!take(",")) return expect(close);
    }
  }

  std::string_view string() {
    take("u");  // Python 2's mark of Unicode
    skip_space();
    const std::size_t end = rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) refuse("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  int64_t size() {
    skip_space();
    int64_t value = 0;
    const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (problem != std::errc() || value < 0) refuse("a size from 0 to 2^63 - 1");
    rest_.remove_prefix(end - rest_.data());
    take("L");  // Python 2's mark of a long integer
    return value;
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view token) {
    skip_space();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(in_quotes(token));
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail("in the header, expected ", expected, ", but found ",
         rest_.empty() ? "its end" : in_quotes(rest_.substr(0, 24)));
  }

  std::string_view rest_;
};

}  // namespace

StoredArray read_npy_header(const Source& source, MoreArrays more) {
  const std::string start = source.start(16);
  require(!start.empty(), "the file is empty");
  if (!start.starts_with(npy_magic)) {
    const std::string_view format = likely_format(start);
    fail("this is not a .npy file: it ", format.empty() ? "does not start with \\x93NUMPY" : "looks like ", format);
  }
  const uint64_t major = source.little_endian(6, 1, "the version");
  const uint64_t minor = source.little_endian(7, 1, "the version");
  require(major >= 1 && major <= 3 && minor == 0, "the format's version is ", major, '.', minor,
          ", but only 1.0, 2.0 and 3.0 are known");
  const uint64_t width = major == 1 ? 2 : 4;
  const uint64_t length = source.little_endian(8, width, "the header's length");
  require(length <= max_npy_header_bytes, "the header has ", length, " bytes, but the limit is ", max_npy_header_bytes);

  StoredArray array = NpyDictionary(source.text(8 + width, length, "the header")).parse();
  array.offset = 8 + width + length;
  source.require_bytes(array.offset, array.bytes(), "the data");
  // NumPy can append arrays to one file, and then loads the first. Anything else there means a wrong header.
  const uint64_t end = array.offset + array.bytes();
  const uint64_t spare = source.size() - end;
  require(spare == 0 || (more == MoreArrays::may_follow && spare >= npy_magic.size() &&
                         source.text(end, npy_magic.size(), "the rest") == npy_magic),
          "shape ", array.shape, " needs ", array.bytes(), " bytes of data, but the file has ", spare, " more");
  return array;
}

std::string npy_header(const Tensor& tensor) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t digits_to_grow_into = 21;
  const StoredType& type = stored_type_of(tensor.dtype());
  const std::string list = message(tensor.shape());
  std::string text =
      message("{'descr': '", type.size == 1 ? '|' : '<', type.npy_name, "', 'fortran_order': False, 'shape': (",
              list.substr(1, list.size() - 2), tensor.rank() == 1 ? "," : "", "), }");
  // NumPy leaves room for the first size to be rewritten in place.
  if (tensor.rank() > 0) text.append(digits_to_grow_into - message(tensor.size(0)).size(), ' ');
  const std::string lead = message(npy_magic, '\x01', '\x00');
  text.append(alignment - (lead.size() + 2 + text.size() + 1) % alignment, ' ') += '\n';
  return lead + little_endian_bytes(text.size(), 2) + text;
}

}  // namespace backplane::files
