#include "signature/signature.hpp"

#include <algorithm>
#include <array>
#include <backplane/dtype.hpp>
#include <backplane/error.hpp>
#include <charconv>
#include <cmath>

namespace backplane::internal {
namespace {

constexpr std::array<std::string_view, BP_KIND_DEFAULT + 1> kind_names{
    "None", "Tensor", "float", "int", "bool", "str", "Tensor[]", "int[]", "float[]", "a default"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_character(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool holds_numbers(bp_kind kind) {
  return kind == BP_KIND_INT || kind == BP_KIND_FLOAT || kind == BP_KIND_INT_LIST || kind == BP_KIND_FLOAT_LIST;
}

class SignatureParser {
 public:
  explicit SignatureParser(std::string_view text) : text_(text) {}

  Signature parse() {
    Signature signature;
    signature.name = word("the operator's name");
    // A dot gives a plugin a name space of its own.
    while (accept(".")) signature.name.append(".").append(word("a name"));
    expect("(");
    items(")", [&] { signature.parameters.push_back(parameter(signature.parameters)); });
    expect("->");
    if (accept("(")) {
      items(")", [&] { signature.results.push_back(result(/*may_be_list=*/false)); });
      if (signature.results.empty()) refuse("a result");
    } else {
      signature.results.push_back(result(/*may_be_list=*/true));
    }
    skip_spaces();
    if (at_ != text_.size()) refuse("the end");
    return signature;
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    fail("bad signature \"", text_, "\": expected ", expected, " at column ", at_ + 1);
  }

  void skip_spaces() { at_ = std::min(text_.find_first_not_of(" \t\n", at_), text_.size()); }

  bool accept(std::string_view token) {
    skip_spaces();
    const std::size_t end = at_ + token.size();
    if (!text_.substr(at_).starts_with(token)) return false;
    if (is_name_character(token.back()) && end < text_.size() && is_name_character(text_[end])) return false;
    at_ = end;
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(message('"', token, '"'));
  }

  bool at_word() {
    skip_spaces();
    return at_ < text_.size() && is_name_character(text_[at_]) && !is_digit(text_[at_]);
  }

  std::string word(std::string_view what) {
    if (!at_word()) refuse(what);
    const std::size_t begin = at_;
    while (at_ < text_.size() && is_name_character(text_[at_])) ++at_;
    return std::string(text_.substr(begin, at_ - begin));
  }

  template <class ReadItem>
  void items(std::string_view close, ReadItem read_item) {
    if (accept(close)) return;
    do {
      read_item();
    } while (accept(","));
    expect(close);
  }

  template <class T>
  T number() {
    skip_spaces();
    T value{};
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc()) refuse(std::is_integral_v<T> ? "an integer" : "a number");
    at_ = static_cast<std::size_t>(end - text_.data());
    return value;
  }

  template <class T>
  std::vector<T> numbers() {
    std::vector<T> values;
    expect("[");
    items("]", [&] { values.push_back(number<T>()); });
    return values;
  }

  bool at_quote() {
    skip_spaces();
    return at_ < text_.size() && (text_[at_] == '\'' || text_[at_] == '"');
  }

  std::string quoted() {
    const char quote = accept("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::size_t begin = at_;
    at_ = std::min(text_.find(quote, begin), text_.size());
    if (at_ == text_.size()) refuse("a closing quote");
    return std::string(text_.substr(begin, at_++ - begin));
  }

  bp_dtype dtype_set() {
    bp_dtype set = 0;
    do {
      skip_spaces();
      const std::size_t begin = at_;
      const std::optional<DType> dtype = dtype_named(word("a dtype"));
      if (!dtype) {
        at_ = begin;
        refuse(message(known_dtypes));
      }
      set |= static_cast<bp_dtype>(*dtype);
    } while (accept("|"));
    expect(">");
    return set;
  }

  Parameter type() {
    Parameter parameter;
    if (accept("Tensor")) {
      if (accept("<")) parameter.dtypes = dtype_set();
      parameter.kind = accept("[]") ? BP_KIND_TENSOR_LIST : BP_KIND_TENSOR;
    } else if (accept("int")) {
      parameter.kind = accept("[]") ? BP_KIND_INT_LIST : BP_KIND_INT;
    } else if (accept("float")) {
      parameter.kind = accept("[]") ? BP_KIND_FLOAT_LIST : BP_KIND_FLOAT;
    } else if (accept("bool")) {
      parameter.kind = BP_KIND_BOOL;
    } else if (accept("str")) {
      parameter.kind = BP_KIND_STRING;
    } else {
      refuse("a type (Tensor, float, int, bool, str, Tensor[], int[] or float[])");
    }
    return parameter;
  }

  Default default_of(const Parameter& parameter) {
    if (parameter.optional && accept("None")) return std::monostate{};
    if (parameter.or_string && at_quote()) return quoted();
    switch (parameter.kind) {
      case BP_KIND_FLOAT:
        return number<double>();
      case BP_KIND_INT:
        return number<int64_t>();
      case BP_KIND_STRING:
        return quoted();
      case BP_KIND_INT_LIST:
        return numbers<int64_t>();
      case BP_KIND_FLOAT_LIST:
        return numbers<double>();
      case BP_KIND_BOOL:
        if (accept("True") || accept("true")) return true;
        if (accept("False") || accept("false")) return false;
        refuse("True or False");
      default:
        refuse("None after a type that ends in \"?\", the only default for a tensor,");
    }
  }

  Parameter parameter(const std::vector<Parameter>& earlier) {
    Parameter parameter = type();
    parameter.or_string = holds_numbers(parameter.kind) && accept("|");
    if (parameter.or_string) expect("str");
    parameter.optional = parameter.kind != BP_KIND_TENSOR_LIST && accept("?");
    parameter.name = word("a parameter's name");
    if (std::ranges::count(earlier, parameter.name, &Parameter::name) > 0) {
      at_ -= parameter.name.size();
      refuse("a name that is not yet taken");
    }
    if (accept("=")) parameter.default_value = default_of(parameter);
    return parameter;
  }

  Parameter result(bool may_be_list) {
    const bool constant = accept("const");
    skip_spaces();
    const std::size_t begin = at_;
    Parameter result = type();
    if (result.kind != BP_KIND_TENSOR && (!may_be_list || result.kind != BP_KIND_TENSOR_LIST)) {
      at_ = begin;
      refuse(may_be_list ? "Tensor or Tensor[]" : "Tensor");
    }
    result.constant = constant;
    if (at_word()) result.name = word("a name");
    return result;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

bool same_default(const Default& a, const Default& b) {
  if (a.index() != b.index()) return false;
  if (const auto* number = std::get_if<double>(&a)) return same_number(*number, std::get<double>(b));
  if (const auto* numbers = std::get_if<std::vector<double>>(&a))
    return std::ranges::equal(*numbers, std::get<std::vector<double>>(b), same_number);
  return a == b;
}

}  // namespace

bool Parameter::operator==(const Parameter& other) const {
  return name == other.name && kind == other.kind && dtypes == other.dtypes && or_string == other.or_string &&
         optional == other.optional && constant == other.constant && same_default(default_value, other.default_value);
}

Signature parse_signature(std::string_view text) { return SignatureParser(text).parse(); }

std::string_view kind_name(bp_kind kind) { return kind < kind_names.size() ? kind_names[kind] : "an unknown kind"; }

}  // namespace backplane::internal
