// Any standard operator with any arguments: its forward, its backward, and the backward of that.
#include <backplane/autograd.hpp>
#include <backplane/parallel.hpp>

#include "fuzz/bounded_memory.hpp"
#include "fuzz/call_spec.hpp"
#include "fuzz/result_shapes.hpp"
#include "fuzz/target.hpp"

namespace backplane::fuzz {
namespace {

/// What differs in the second run of a call. None of it may change the results.
enum class Variation : uint8_t { garbage, dense_inputs, expiring_inputs, fused_backward, threads, count };

struct Outcome {
  std::optional<std::string> refusal;
  /// The outputs, and then the gradients.
  std::vector<Tensor> results;
  std::vector<Tensor> second_order;
  bool is_complete = false;
};

/// These rightly take as long as a broadcast input is large, since their results are small. Every other operator must
/// be quick with inputs of any size, and these too if nothing is in them.
bool folds_its_inputs(std::string_view name) {
  constexpr std::string_view names =
      " all amax amin any argmax argmin logsumexp mean prod std sum var vector_norm dot eigvalsh einsum matmul svdvals"
      " trace linear scaled_dot_product_attention expand index_add scatter_add set_subscript unfold"
      " index_put scatter scatter_reduce normalize cosine_similarity ";
  return mentions(names, message(' ', name, ' '));
}

bool is_too_long(const Operator& op, const std::vector<Tensor>& all) {
  constexpr int64_t max_visited = 1 << 17;
  return folds_its_inputs(op.name()) &&
         std::ranges::any_of(all, [](const Tensor& each) { return each.numel() > max_visited; });
}

std::vector<Tensor> those_with_gradients(const std::vector<Tensor>& all) {
  std::vector<Tensor> some;
  std::ranges::copy_if(all, std::back_inserter(some), [](const Tensor& each) { return each.requires_grad(); });
  return some;
}

void expect_named_cause(const Operator& op, std::string_view refusal) {
  const std::string start = message(op.name(), ": ");
  expect(refusal.starts_with(start), "the operator is not named: ", refusal);
  // The C table turns every exception into an Error, also a library's own, such as "vector::reserve".
  const std::string_view cause = refusal.substr(start.size());
  expect(!mentions(cause, "::") || mentions(cause, "\""), "the cause is not named: ", refusal);
}

class CallRun {
 public:
  CallRun(CallSpec& call, const TensorSpec& upstream, std::optional<Variation> variation)
      : call_(call), upstream_(upstream), variation_(variation) {}

  Outcome run() && {
    const BoundedMemory memory(variation_ ? 0x7F : 0xA5);
    set_threads(variation_ == Variation::threads ? 3 : 1);
    api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, variation_ == Variation::threads ? 1 : 0);
    const bool cannot_be_made = refusal_of([&] { make_inputs(); }).has_value();
    if (cannot_be_made || is_too_long(call_.op, inputs_)) return {};
    forward();
    if (is_too_long(call_.op, outcome_.results)) return {};
    if (const std::optional<std::string> refusal = refusal_of([&] { differentiate(); })) {
      expect(memory.has_run_out() || is_stated_limit(*refusal),
             "the forward took what the backward refuses: ", *refusal);
      return {};
    }
    outcome_.is_complete = !memory.has_run_out();
    if (variation_ == Variation::garbage || variation_ == Variation::fused_backward) expect_unchanged_inputs();
    return std::move(outcome_);
  }

 private:
  static bool is_stated_limit(std::string_view refusal) {
    return std::ranges::any_of(std::array{"singular", "NaN or infinity", "too large", "at most 32 dims"},
                               [&](const char* cause) { return mentions(refusal, cause); });
  }

  Tensor make(const TensorSpec& spec) const {
    const Tensor tensor = variation_ == Variation::dense_inputs ? spec.make().contiguous() : spec.make();
    return tensor.requires_grad(spec.needs_gradient && can_have_gradient(spec.dtype));
  }

  void make_inputs() {
    for (const TensorSpec* spec : call_.tensors()) inputs_.push_back(make(*spec));
  }

  void expect_unchanged_inputs() const {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      expect(are_identical(inputs_[i], call_.tensors()[i]->make()), "input ", i, " was overwritten");
    }
  }

  void forward() {
    std::vector<bp_value> values = call_.values(inputs_);
    for (bp_value& value : values) {
      if (variation_ == Variation::expiring_inputs && value.kind == BP_KIND_TENSOR &&
          (value.as.tensor->flags & BP_TENSOR_REQUIRES_GRAD) == 0) {
        value.flags = BP_VALUE_EXPIRING;
      }
    }
    outcome_.refusal = refusal_of([&] { outcome_.results = call_.op.call_values(values); });
    if (outcome_.refusal) return expect_named_cause(call_.op, *outcome_.refusal);
    if (const std::optional<Shape> shape = shape_by_rule(call_.op, values)) {
      expect(outcome_.results[0].shape() == *shape, "the result is ", outcome_.results[0].shape(), ", and not ",
             *shape);
    }
  }

  /// Adds the upstream gradients to `leaves`, since the gradients depend on them too.
  std::vector<Tensor> gradients(const std::vector<Tensor>& roots, std::vector<Tensor>& leaves, bool recorded) const {
    std::vector<Tensor> upstream;
    for (const Tensor& root : roots) {
      TensorSpec spec = upstream_;
      spec.shape.assign(root.shape().begin(), root.shape().end());
      spec.dtype = root.dtype();
      upstream.push_back(make(spec));
    }
    if (roots.empty()) return {};
    std::vector<Tensor> grads = grad(roots, leaves, upstream, {.create_graph = recorded, .allow_unused = true});
    for (std::size_t i = 0; i < grads.size(); ++i) {
      expect(grads[i].shape() == leaves[i].shape() && grads[i].dtype() == leaves[i].dtype(), "a gradient is ",
             grads[i].dtype(), grads[i].shape(), " for ", leaves[i].dtype(), leaves[i].shape());
    }
    std::ranges::copy(upstream, std::back_inserter(leaves));
    return grads;
  }

  void differentiate() {
    std::vector<Tensor> leaves = those_with_gradients(inputs_);
    const std::vector<Tensor> first =
        gradients(those_with_gradients(outcome_.results), leaves, variation_ != Variation::fused_backward);
    std::ranges::copy(first, std::back_inserter(outcome_.results));
    if (variation_ != Variation::fused_backward) {
      outcome_.second_order = gradients(those_with_gradients(first), leaves, false);
    }
  }

  CallSpec& call_;
  const TensorSpec& upstream_;
  std::optional<Variation> variation_;
  std::vector<Tensor> inputs_;
  Outcome outcome_;
};

/// Rounding may differ, and so may what is not finite. It is wrong elements that this looks for.
void expect_near(const Tensor& a, const Tensor& b, std::size_t position) {
  if (are_identical(a, b)) return;
  const std::vector<double> left = reals_of(a);
  const std::vector<double> right = reals_of(b);
  double scale = 1;
  for (const double each : left) scale = std::isfinite(each) ? std::max(scale, std::abs(each)) : scale;
  for (std::size_t i = 0; i < left.size(); ++i) {
    const double difference = std::abs(left[i] - right[i]);
    expect(!std::isfinite(difference) || difference <= 1e-2 * scale, "element ", i, " of result ", position, " is ",
           left[i], " and then ", right[i]);
  }
}

void expect_same(const Outcome& a, const Outcome& b, Variation variation, bool is_tame) {
  if (!a.is_complete || !b.is_complete) return;
  expect(a.refusal.has_value() == b.refusal.has_value(), "only one run says: ", a.refusal.value_or(""),
         b.refusal.value_or(""));
  expect(a.results.size() == b.results.size(), "the number of results differs");
  const bool is_exact = variation == Variation::garbage || variation == Variation::expiring_inputs;
  for (std::size_t i = 0; i < a.results.size(); ++i) {
    const Tensor& left = a.results[i];
    const Tensor& right = b.results[i];
    expect(left.shape() == right.shape() && left.dtype() == right.dtype(), "result ", i, " is ", left.dtype(),
           left.shape(), " and then ", right.dtype(), right.shape());
    if (is_exact) expect(are_identical(left, right), "result ", i, " depends on memory that was never written");
    if (!is_exact && is_tame && left.numel() <= 1 << 18) expect_near(left, right, i);
  }
  for (std::size_t i = 0; is_exact && i < a.second_order.size(); ++i) {
    expect(are_identical(a.second_order[i], b.second_order.at(i)), "second-order result ", i,
           " depends on memory that was never written");
  }
}

bool run_call(std::string_view input) {
  Choices choices(input);
  const auto variation = static_cast<Variation>(choices.below(static_cast<std::size_t>(Variation::count)));
  TensorSpec upstream;
  upstream.choose_layout(choices);
  CallSpec call = CallSpec::chosen(choices);
  describe_input(message(call.text(), "; variation ", static_cast<int>(variation), "; upstream ", upstream.text()));

  const Outcome plain = CallRun(call, upstream, std::nullopt).run();
  expect_same(plain, CallRun(call, upstream, variation).run(), variation, call.is_tame);
  return plain.is_complete && !plain.refusal;
}

}  // namespace

const Target calls{"calls", run_call, [] { return random_seeds(20 * CallSpec::operator_count(), 32); }};

}  // namespace backplane::fuzz
