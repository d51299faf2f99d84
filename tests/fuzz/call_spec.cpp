#include "fuzz/call_spec.hpp"

#include <algorithm>
#include <filesystem>

#include "inputs/files.hpp"

namespace backplane::fuzz {
namespace {

CallSpec spec_of(const gradcheck::Call& call) {
  const auto convert = []<class T>(const T& held) -> ArgumentSpec {
    if constexpr (std::is_same_v<T, Tensor>) {
      return TensorSpec::like(held);
    } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
      std::vector<TensorSpec> list;
      std::ranges::transform(held, std::back_inserter(list), TensorSpec::like);
      return list;
    } else {
      return held;
    }
  };
  CallSpec spec{call.op, {}};
  for (const auto& arg : call.args) spec.args.push_back(arg ? std::visit(convert, *arg) : LeftToDefault{});
  return spec;
}

/// For each operator, calls that it accepts.
const std::vector<std::vector<CallSpec>>& valid_calls() {
  static const auto calls = [] {
    std::vector<std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(SOURCE_DIR "/tests/reference")) {
      if (entry.path().extension() == ".jsonl" && entry.path().stem() != "pitfalls") files.push_back(entry.path());
    }
    std::ranges::sort(files);
    std::map<std::string, std::vector<CallSpec>> by_operator;
    for (const gradcheck::ReferenceCase& reference : gradcheck::read_case_files(files)) {
      if (reference.has_outputs)
        by_operator[reference.op].push_back(spec_of(gradcheck::call_from_case(Operator(reference.op), reference.line)));
    }
    std::vector<std::vector<CallSpec>> all;
    all.reserve(by_operator.size());
    for (auto& [name, specs] : by_operator) all.push_back(std::move(specs));
    return all;
  }();
  return calls;
}

class CallEditor {
 public:
  CallEditor(CallSpec& call, Choices& choices) : call_(call), choices_(choices) {}

  void edit() {
    using Self = CallEditor;
    static constexpr std::array edits{&Self::resize_everywhere, &Self::resize_everywhere, &Self::resize_everywhere,
                                      &Self::resize_dim,        &Self::add_dim,           &Self::drop_dim,
                                      &Self::change_dtype,      &Self::change_layout,     &Self::change_values,
                                      &Self::make_constant,     &Self::replace_argument,  &Self::replace_argument,
                                      &Self::edit_list};
    (this->*choices_.among(edits))();
  }

 private:
  /// One tensor or, to keep them in step, all.
  std::vector<TensorSpec*> some_tensors() {
    std::vector<TensorSpec*> all = call_.tensors();
    if (all.empty() || !choices_.one_in(2)) return all;
    return {choices_.among(all)};
  }

  /// Sizes that are equal mostly have to be, so this reaches other shapes and leaves the call valid.
  void resize_everywhere() {
    std::vector<int64_t*> sizes;
    for (TensorSpec* tensor : call_.tensors()) {
      for (int64_t& size : tensor->shape) sizes.push_back(&size);
    }
    if (sizes.empty()) return;
    const int64_t old_size = *choices_.among(sizes);
    const int64_t new_size = choices_.size();
    for (int64_t* size : sizes) *size = *size == old_size ? new_size : *size;
    if (!choices_.one_in(2)) return;
    for (ArgumentSpec& arg : call_.args) {
      if (auto* list = std::get_if<std::vector<int64_t>>(&arg)) std::ranges::replace(*list, old_size, new_size);
    }
  }

  void resize_dim() {
    const int64_t position = choices_.byte();
    const int64_t size = choices_.size();
    for (TensorSpec* tensor : some_tensors()) {
      if (!tensor->shape.empty()) tensor->shape.rbegin()[position % std::ssize(tensor->shape)] = size;
    }
  }

  void add_dim() {
    const int64_t position = choices_.one_in(2) ? choices_.byte() : 0;
    const int64_t size = choices_.size();
    const int64_t min_rank = choices_.one_in(8) ? BP_MAX_RANK - choices_.below(3) : 0;
    for (TensorSpec* tensor : some_tensors()) {
      std::vector<int64_t>& shape = tensor->shape;
      if (shape.size() < BP_MAX_RANK) shape.insert(shape.begin() + position % (std::ssize(shape) + 1), size);
      while (std::ssize(shape) < min_rank) shape.insert(shape.begin(), 1);
    }
  }

  void drop_dim() {
    const int64_t position = choices_.byte();
    for (TensorSpec* tensor : some_tensors()) {
      if (!tensor->shape.empty()) tensor->shape.erase(tensor->shape.begin() + position % std::ssize(tensor->shape));
    }
  }

  void change_dtype() {
    const DType dtype = choices_.dtype();
    const std::vector<TensorSpec*> edited = some_tensors();
    for (TensorSpec* tensor : edited) {
      if (edited.size() == 1 || can_have_gradient(tensor->dtype)) tensor->dtype = dtype;
    }
  }

  void change_layout() {
    for (TensorSpec* tensor : some_tensors()) tensor->choose_layout(choices_);
  }

  void change_values() {
    for (TensorSpec* tensor : some_tensors()) {
      tensor->choose_filling(choices_);
      call_.is_tame &= tensor->filling < Filling::constant;
    }
  }

  void make_constant() {
    for (TensorSpec* tensor : some_tensors()) tensor->needs_gradient = choices_.one_in(2);
  }

  /// By preference one that is no tensor, since the other edits see to those.
  void replace_argument() {
    auto position = static_cast<std::size_t>(choices_.below(call_.args.size()));
    if (call_.op.parameters()[position]->kind == BP_KIND_TENSOR) position = choices_.below(call_.args.size());
    const bp_parameter& parameter = *call_.op.parameters()[position];
    int64_t kind = choices_.one_in(8) ? choices_.below(BP_KIND_DEFAULT + 1) : parameter.kind;
    if (also_takes_string(parameter) && choices_.one_in(2)) kind = BP_KIND_STRING;
    call_.args[position] = argument_of_kind(kind);
    call_.is_tame &= kind != BP_KIND_FLOAT && kind != BP_KIND_TENSOR && kind != BP_KIND_TENSOR_LIST;
  }

  ArgumentSpec argument_of_kind(int64_t kind) {
    static constexpr std::array words{"none",    "mean",    "sum",   "tanh", "same",   "valid",
                                      "float32", "float64", "int64", "bool", "...,..."};
    switch (kind) {
      case BP_KIND_NONE:
        return std::monostate{};
      case BP_KIND_TENSOR:
        return TensorSpec::chosen(choices_);
      case BP_KIND_FLOAT:
        return choices_.real();
      case BP_KIND_INT:
        return choices_.integer();
      case BP_KIND_BOOL:
        return choices_.one_in(2);
      case BP_KIND_STRING:
        return choices_.one_in(4) ? choices_.text() : choices_.among(words);
      case BP_KIND_TENSOR_LIST: {
        const int64_t count = choices_.below(4);
        return std::vector(count, TensorSpec::chosen(choices_));
      }
      case BP_KIND_INT_LIST:
        return choices_.integers();
      case BP_KIND_FLOAT_LIST:
        return std::vector{choices_.real()};
      default:
        return LeftToDefault{};
    }
  }

  void edit_list() {
    ArgumentSpec& arg = call_.args[choices_.below(call_.args.size())];
    if (auto* list = std::get_if<std::vector<int64_t>>(&arg); list != nullptr && !list->empty()) {
      const int64_t position = choices_.below(list->size());
      (*list)[position] = choices_.integer();
    }
    if (auto* list = std::get_if<std::vector<TensorSpec>>(&arg); list != nullptr && !list->empty()) {
      list->resize(choices_.below(6), TensorSpec(list->front()));
    }
  }

  CallSpec& call_;
  Choices& choices_;
};

}  // namespace

CallSpec CallSpec::chosen(Choices& choices) {
  constexpr int max_edits = 12;
  CallSpec call = choices.among(choices.among(valid_calls()));
  for (int edits = 0; edits < max_edits && !choices.exhausted(); ++edits) CallEditor(call, choices).edit();
  return call;
}

std::size_t CallSpec::operator_count() { return valid_calls().size(); }

std::vector<TensorSpec*> CallSpec::tensors() {
  std::vector<TensorSpec*> all;
  for (ArgumentSpec& arg : args) {
    if (auto* tensor = std::get_if<TensorSpec>(&arg)) all.push_back(tensor);
    if (auto* list = std::get_if<std::vector<TensorSpec>>(&arg)) {
      for (TensorSpec& item : *list) all.push_back(&item);
    }
  }
  return all;
}

std::vector<bp_value> CallSpec::values(std::span<const Tensor> inputs) const {
  const auto take = [&](std::size_t count) { return std::exchange(inputs, inputs.subspan(count)).first(count); };
  const auto convert = [&]<class T>(const T& held) {
    if constexpr (std::is_same_v<T, LeftToDefault>) {
      return detail::make_value(BP_KIND_DEFAULT);
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      return detail::make_value(BP_KIND_NONE);
    } else if constexpr (std::is_same_v<T, TensorSpec>) {
      return Argument(take(1).front()).value();
    } else if constexpr (std::is_same_v<T, std::vector<TensorSpec>>) {
      return Argument(take(held.size())).value();
    } else {
      return Argument(held).value();
    }
  };
  std::vector<bp_value> all;
  all.reserve(args.size());
  for (const ArgumentSpec& arg : args) all.push_back(std::visit(convert, arg));
  return all;
}

std::string CallSpec::text() const {
  const auto describe = []<class T>(const T& held) -> std::string {
    if constexpr (std::is_same_v<T, LeftToDefault>) {
      return "default";
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      return "None";
    } else if constexpr (std::is_same_v<T, TensorSpec>) {
      return held.text();
    } else if constexpr (std::is_same_v<T, std::vector<TensorSpec>>) {
      std::vector<std::string> items;
      std::ranges::transform(held, std::back_inserter(items), &TensorSpec::text);
      return message(items);
    } else {
      return message(held);
    }
  };
  std::string text;
  for (std::size_t i = 0; i < args.size(); ++i) {
    text += message(i == 0 ? "" : ", ", op.parameters()[i]->name, " = ", std::visit(describe, args[i]));
  }
  return message(op.name(), '(', text, ')');
}

}  // namespace backplane::fuzz
