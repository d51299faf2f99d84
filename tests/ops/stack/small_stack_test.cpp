// Hosts run operators on threads and fibres with small stacks. CTest gives OpenMP's threads such a stack too.
#include <pthread.h>

#include <future>

#include "calls/draw.hpp"
#include "inputs/hints.hpp"
#include "probe/layout.hpp"
#include "search/infer.hpp"
#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

namespace {

/// Of 128 KiB, this leaves 16 for the host's own frames.
constexpr std::size_t stack_bytes = std::size_t{112} << 10;

void run_on_small_stack(const std::function<void()>& work) {
  std::packaged_task<void()> task(work);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  BOOST_REQUIRE(pthread_attr_setstacksize(&attributes, stack_bytes) == 0);
  // No frame can step over a guard of this size into other memory.
  BOOST_REQUIRE(pthread_attr_setguardsize(&attributes, std::size_t{4} << 20) == 0);
  const auto start = [](void* erased) -> void* {
    (*static_cast<std::packaged_task<void()>*>(erased))();
    return nullptr;
  };
  pthread_t thread{};
  BOOST_REQUIRE(pthread_create(&thread, &attributes, start, &task) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  task.get_future().get();
}

/// The fused backward, the recorded one and, if `twice`, a pass through that.
void differentiate(const std::vector<bp::Tensor>& outputs, const std::vector<bp::Tensor>& leaves, bool twice) {
  const auto total_of = [](const std::vector<bp::Tensor>& tensors) {
    bp::Tensor total = bp::scalar(0.0F);
    for (const bp::Tensor& each : tensors) total = total + bp::real(bp::sum(each) + bp::sum(each * each));
    return total;
  };
  const bp::Tensor loss = total_of(outputs);
  if (!loss.requires_grad()) return;
  loss.backward({.retain_graph = true});
  const bp::Tensor again = total_of(bp::grad({loss}, leaves, {}, {.create_graph = true, .allow_unused = true}));
  if (twice && again.requires_grad()) again.backward();
}

void run_with_gradients(gc::Call call, gc::Layout layout, bool twice) {
  std::vector<bp::Tensor> leaves;
  for (const gc::TensorSlot& slot : gc::tensors_of(call)) {
    *slot.tensor = gc::laid_out(slot.tensor->clone(), layout);
    if (bp::can_have_gradient(slot.tensor->dtype())) leaves.push_back(slot.tensor->requires_grad(true));
  }
  differentiate(gc::run(call), leaves, twice);
}

/// Small calls, calls with broadcasting, and calls in which each dim in turn, or all of them, are long.
std::vector<gc::Call> calls_in(const gc::Domain& domain, bp::Operator op, bp::DType dtype) {
  std::vector<gc::CaseSpec> specs{{.size_mode = gc::SizeMode::distinct},
                                  {.size_mode = gc::SizeMode::broadcast},
                                  {.size_mode = gc::SizeMode::all_dims, .size = 20}};
  for (std::size_t dim = 0; dim < gc::dims_of(domain).size(); ++dim)
    specs.push_back({.size_mode = gc::SizeMode::one_dim, .dim = dim, .size = 70});
  std::vector<gc::Call> calls;
  bp::Generator random(1);
  for (std::size_t variant = 0; gc::CaseSpec spec : specs) {
    spec.domain = &domain;
    spec.dtype = dtype;
    spec.variant = variant++;
    try {
      const gc::Call call = gc::draw_case(op, spec, 0, random).call;
      gc::run(call);
      calls.push_back(call);
    } catch (const bp::Error&) {
      continue;  // A domain has some calls that are too large, or refused.
    }
  }
  return calls;
}

void check_operators_of(const std::string& target) {
  const std::vector<bp::Operator> operators = bp::load(target).operators;
  const gc::Hints hints({target});
  for (const bp::Operator& op : operators) {
    std::vector<gc::Domain> hinted = hints.domains_for(op);
    if (hinted.empty()) hinted.push_back({.args = std::vector<gc::ArgumentHint>(op.parameters().size()), .skip = ""});
    std::vector<gc::Call> calls;
    for (const gc::Domain& hint : hinted) {
      for (const bp::DType dtype : {bp::float64, bp::complex128}) {
        if (dtype == bp::complex128 && !gc::dtypes_to_try(hint, gc::checkable_dtypes(op)).contains(dtype)) continue;
        for (const gc::Domain& domain : gc::complete_domain(op, hint, dtype).domains)
          std::ranges::move(calls_in(domain, op, dtype), std::back_inserter(calls));
      }
    }
    BOOST_TEST(!calls.empty(), op.name() << " was never called");
    BOOST_TEST_CHECKPOINT(op.name());
    run_on_small_stack([&] {
      for (const gc::Call& call : calls) {
        bp::set_threads(1);
        run_with_gradients(call, gc::Layout::transposed, op.info().order == BP_ORDER_ANY && op.name() != "det");
        bp::set_threads(2);
        run_with_gradients(gc::converted(call, bp::float32), gc::Layout::spaced, false);
      }
    });
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_standard_operator_and_drop_in_runs_on_a_small_stack) {
  bp::api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, 1);
  check_operators_of(bp::standard_manifest());
  for (const char* name : {"rotary", "soft_dtw", "sparse", "swish", "tridiagonal"})
    check_operators_of(std::string(SOURCE_DIR "/plugins/") + name);
  bp::api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, 0);
}

BOOST_AUTO_TEST_CASE(the_kernels_for_large_tensors_run_on_a_small_stack) {
  using Formula = bp::Tensor (*)(const bp::Tensor& x);
  const std::vector<Formula> of_any_matrix{
      [](const bp::Tensor& x) {
        return bp::hypot(x, x[0]) + x[{bp::Slice(), bp::Slice(0, 1)}];
      },
      [](const bp::Tensor& x) {
        return bp::softmax(x, 0) + bp::log_softmax(x, 0) + bp::softmax(x) + bp::log_softmax(x);
      },
      [](const bp::Tensor& x) {
        return bp::batch_norm(x, x[0], x[1])[0] + bp::layer_norm(x, x[0], x[1]) + bp::rms_norm(x);
      },
      [](const bp::Tensor& x) { return bp::cross_entropy(x, bp::argmax(x, 1), "none") + bp::sum(bp::argmin(x, 0)); },
      [](const bp::Tensor& x) {
        return bp::sum(bp::std_dev(x, 0) + bp::amax(x, 0)) + bp::var(x, 1) + bp::logsumexp(x, 1);
      },
      [](const bp::Tensor& x) {
        return bp::sum(bp::matmul(x.T(), x[{bp::Slice(), bp::Slice(0, 2)}])) + bp::matmul(x, x[0]);
      },
      [](const bp::Tensor& x) { return bp::cumsum(x, 0) + bp::sort(x, 0)[0] + bp::mse_loss(x, x[0]); }};
  const std::vector<Formula> of_square_matrix{
      [](const bp::Tensor& x) { return bp::solve(x, x.T()) + bp::slogdet(x)[1]; },
      [](const bp::Tensor& x) { return bp::cholesky(bp::matmul(x, x.T()) + bp::eye(x.size(0))); },
      [](const bp::Tensor& x) { return bp::eigh(x)[1] + bp::eigvalsh(x) + bp::qr(x)[0]; },
      [](const bp::Tensor& x) { return bp::lstsq(x, x[0]) + bp::svdvals(x); },
      [](const bp::Tensor& x) { return bp::scaled_dot_product_attention(x, x, x); }};
  bp::manual_seed(1);
  const auto check = [](const std::vector<Formula>& formulas, const bp::Tensor& values, gc::Layout layout) {
    const bp::Tensor x = gc::laid_out(values.clone(), layout).requires_grad(true);
    for (const Formula formula : formulas) {
      run_on_small_stack([&] { differentiate({formula(x)}, {x}, false); });
      BOOST_TEST(bp::all(bp::isfinite(x.grad())).item<bool>());
    }
  };
  for (const auto& [threads, dtype] : {std::pair{1, bp::float32}, {2, bp::float64}}) {
    bp::set_threads(threads);
    for (const bp::Shape& shape : {bp::Shape{20000, 4}, bp::Shape{4, 20000}, bp::Shape{150, 500}}) {
      for (const gc::Layout layout : {gc::Layout::dense, gc::Layout::transposed, gc::Layout::spaced})
        check(of_any_matrix, bp::randn(shape, dtype), layout);
    }
    check(of_square_matrix, bp::randn({300, 300}, dtype), gc::Layout::transposed);
  }
}
