#include "families.hpp"

#include <backplane/ops.hpp>
#include <backplane/optimizer.hpp>

#include "inputs.hpp"

namespace backplane::bench {
namespace {

using Variants = std::vector<Variant>;
using Inputs = std::vector<Tensor>;
using Formula = std::function<Tensor(const Inputs&)>;

constexpr std::string_view gigabytes = "GB/s";
constexpr std::string_view gigaflops = "GFLOP/s";
constexpr Layout transposed = Layout::transposed;

/// Values in [-1, 1] that repeat with a prime period, which is far quicker than hashing each one.
Tensor noise(Dims shape, DType dtype, Layout layout = Layout::dense) {
  constexpr int64_t period = 16381;
  Shape strides = row_major_strides(shape);
  if (layout == transposed) {
    strides[shape.rank() - 2] = 1;
    strides.back() = shape[shape.rank() - 2];
  }
  const Tensor repeats = values({period}, 1, 1, dtype).broadcast_to({shape.product() / period + 1, period});
  return repeats.clone().as_strided(shape, strides);
}

Inputs inputs_of(const Variant& variant, std::initializer_list<Shape> shapes) {
  Inputs inputs;
  for (const Shape& shape : shapes) {
    inputs.push_back(noise(shape, variant.dtype, inputs.empty() ? variant.layout : Layout::dense));
  }
  return inputs;
}

double bytes_of(const Tensor& x) {
  return static_cast<double>(x.numel()) * static_cast<double>(element_size(x.dtype()));
}

/// Forward, and backward if the result has a gradient. The work is the bytes of the inputs, the result and their
/// gradients, each counted once: the least that any implementation moves.
Trial by_bytes(const Inputs& inputs, const Formula& formula) {
  for (const Tensor& input : inputs) input.requires_grad(true);
  const Tensor result = formula(inputs);
  const Tensor upstream = result.requires_grad() ? noise(result.shape(), result.dtype()) : Tensor();
  double bytes = bytes_of(result);
  for (const Tensor& input : inputs) bytes += bytes_of(input);
  const auto run = [=] {
    const Tensor output = formula(inputs);
    if (upstream.defined()) output.backward(upstream);
    for (const Tensor& input : inputs) input.clear_grad();
  };
  return {run, upstream.defined() ? 2 * bytes : bytes};
}

/// The work is the FLOP of the forward's multiply-adds and of twice as many in backward. A float64 FLOP counts double,
/// since a vector holds half as many.
Trial by_flops(double multiply_adds, const Inputs& inputs, const Formula& formula) {
  return {by_bytes(inputs, formula).run, 6 * multiply_adds * (inputs[0].dtype() == float64 ? 2 : 1)};
}

double product_of(Dims sizes) { return static_cast<double>(sizes.product()); }

/// The benchmark's sizes, then the others, then the benchmark's again transposed and in the other dtype.
Variants around(const Shape& usual, std::initializer_list<Shape> others, DType dtype = float32) {
  Variants variants{{usual, dtype}};
  for (const Shape& sizes : others) variants.push_back({sizes, dtype});
  variants.push_back({usual, dtype, transposed});
  variants.push_back({usual, dtype == float32 ? float64 : float32});
  return variants;
}

Variants matrices() {
  return around({2048, 2048},
                {{2047, 2049}, {2039, 2053}, {6480, 6480}, {65536, 64}, {64, 65536}, {419430, 10}, {1398101, 3}});
}

Variants logits() {
  return around({4096, 1000}, {{4093, 997}, {4096, 1024}, {4095, 1025}, {40960, 1000}, {80, 50257}, {409600, 10}});
}

/// Each variant twice, with a dim of 0 and of 1 after its sizes.
Variants along_each_dim(const Variants& variants) {
  Variants both;
  for (const int64_t dim : {1, 0}) {
    for (const Variant& variant : variants) both.emplace_back(variant).sizes.push_back(dim);
  }
  return both;
}

Trial elementwise_chain(const Variant& v) {
  return by_bytes(inputs_of(v, {v.sizes, v.sizes}),
                  [](const Inputs& x) { return log1p(exp(x[0] * x[1])) + tanh(x[0]) * x[1]; });
}

Trial multiplication(const Variant& v) {
  return by_bytes(inputs_of(v, {v.sizes, v.sizes}), [](const Inputs& x) { return x[0] * x[1]; });
}

Trial activation(const Variant& v) {
  return by_bytes(inputs_of(v, {v.sizes}), [](const Inputs& x) { return gelu(x[0]); });
}

Trial broadcast(const Variant& v) {
  Shape repeated = Dims(v.sizes).first(2);
  repeated[v.sizes[2]] = 1;
  return by_bytes(inputs_of(v, {Dims(v.sizes).first(2), repeated}), [](const Inputs& x) { return x[0] * x[1]; });
}

template <auto Operation>
Trial along_dim(const Variant& v) {
  return by_bytes(inputs_of(v, {Dims(v.sizes).first(2)}),
                  [dim = v.sizes[2]](const Inputs& x) { return Operation(x[0], dim); });
}

template <auto Operation>
Family family_along_dims(std::string_view name, const Variants& variants) {
  return {name, "rows, columns, dim", gigabytes, along_each_dim(variants), along_dim<Operation>};
}

Trial classification(const Variant& v) {
  return by_bytes(inputs_of(v, {v.sizes}), [target = labels({v.sizes[0]}, 2, v.sizes[1])](const Inputs& x) {
    return cross_entropy(x[0], target);
  });
}

Trial norm_of_rows(const Variant& v) {
  return by_bytes(inputs_of(v, {v.sizes, {v.sizes[1]}, {v.sizes[1]}}),
                  [](const Inputs& x) { return layer_norm(x[0], x[1], x[2]); });
}

Trial norm_of_channels(const Variant& v) {
  return by_bytes(inputs_of(v, {v.sizes, {v.sizes[1]}, {v.sizes[1]}}),
                  [](const Inputs& x) { return batch_norm(x[0], x[1], x[2])[0]; });
}

/// The sizes end in m, k and n, after any batch dims.
Inputs factors_of(const Variant& v) {
  Shape left = v.sizes;
  Shape right = v.sizes;
  left.erase(left.rank() - 1);
  right.erase(right.rank() - 3);
  return inputs_of(v, {left, right});
}

Tensor product_of_factors(const Inputs& x) { return matmul(x[0], x[1]); }

Trial full_product(const Variant& v) { return by_flops(product_of(v.sizes), factors_of(v), product_of_factors); }

Trial skinny_product(const Variant& v) { return by_bytes(factors_of(v), product_of_factors); }

Trial linear_layer(const Variant& v) {
  const Shape& n = v.sizes;
  return by_flops(product_of(n), inputs_of(v, {{n[0], n[1]}, {n[2], n[1]}, {n[2]}}),
                  [](const Inputs& x) { return linear(x[0], x[1], x[2]); });
}

Trial convolution(const Variant& v) {
  const auto [batch, in, out, side, kernel, stride] =
      std::array{v.sizes[0], v.sizes[1], v.sizes[2], v.sizes[3], v.sizes[4], v.sizes[5]};
  const int64_t out_side = (side - 1) / stride + 1;
  return by_flops(
      product_of({batch, in, out, out_side, out_side, kernel, kernel}),
      inputs_of(v, {{batch, in, side, side}, {out, in, kernel, kernel}, {out}}),
      [step = stride, padding = kernel / 2](const Inputs& x) { return conv2d(x[0], x[1], x[2], step, padding); });
}

Trial depthwise_convolution(const Variant& v) {
  const Shape& n = v.sizes;
  return by_bytes(inputs_of(v, {{n[0], n[1], n[2], n[2]}, {n[1], 1, n[3], n[3]}, {n[1]}}),
                  [n](const Inputs& x) { return conv2d(x[0], x[1], x[2], n[4], n[3] / 2, 1, n[1]); });
}

template <bool IsMax>
Trial pooling(const Variant& v) {
  const Shape& n = v.sizes;
  return by_bytes(inputs_of(v, {{n[0], n[1], n[2], n[2]}}),
                  [n](const Inputs& x) { return IsMax ? max_pool2d(x[0], n[3], n[4]) : avg_pool2d(x[0], n[3], n[4]); });
}

Trial attention(const Variant& v) {
  const Shape shape = Dims(v.sizes).first(4);
  const bool causal = v.sizes[4] != 0;
  return by_flops(
      product_of(shape) * static_cast<double>(shape[2]) * (causal ? 1 : 2), inputs_of(v, {shape, shape, shape}),
      [causal](const Inputs& x) { return scaled_dot_product_attention(x[0], x[1], x[2], std::nullopt, causal); });
}

Trial lookup(const Variant& v) {
  return by_bytes(inputs_of(v, {{v.sizes[1], v.sizes[2]}}),
                  [tokens = labels({v.sizes[0]}, 1, v.sizes[1])](const Inputs& x) { return embedding(tokens, x[0]); });
}

/// Its diagonal dominates, so either triangle is well conditioned and gives a positive definite matrix.
Tensor dominant_matrix(const Variant& v) {
  const int64_t n = v.sizes[0];
  Tensor matrix = noise({n, n}, v.dtype, v.layout);
  diagonal(matrix).add_from(scalar(2 * n));
  return matrix;
}

Trial factorisation(const Variant& v) {
  const int64_t n = v.sizes[0];
  return by_flops(product_of({n, n, n}) / 6, {dominant_matrix(v)}, [](const Inputs& x) { return cholesky(x[0]); });
}

Inputs system_of(const Variant& v) { return {dominant_matrix(v), noise(v.sizes, v.dtype)}; }

Tensor solution_of(const Inputs& x) { return solve_triangular(x[0], x[1]); }

Trial solve_for_many(const Variant& v) {
  return by_flops(product_of({v.sizes[0], v.sizes[0], v.sizes[1]}) / 2, system_of(v), solution_of);
}

Trial solve_for_few(const Variant& v) { return by_bytes(system_of(v), solution_of); }

/// The work is the bytes of the parameters and their gradients.
template <class Method, class Options>
Trial optimiser_step(const Variant& v) {
  Inputs parameters;
  for (int64_t i = 0; i < v.sizes[0]; ++i) {
    const Dims shape = Dims(v.sizes).from(1);
    parameters.push_back(noise(shape, v.dtype, v.layout).requires_grad(true));
    parameters.back().set_grad(noise(shape, v.dtype));
  }
  const auto method = std::make_shared<Method>(parameters, Options{.learning_rate = 1e-4});
  return {[method] { method->step(); }, 2 * static_cast<double>(v.sizes[0]) * bytes_of(parameters[0])};
}

/// Its operators are so small that their number is the work.
Trial recurrence(const Variant& v) {
  const Shape& n = v.sizes;
  const auto unrolled = [n](const Inputs& x) {
    const Tensor weight = x[0] * 0.25;
    Tensor h = zeros({n[1], n[2]}, weight.dtype());
    for (int64_t t = 0; t < n[0]; ++t) h = tanh(x[1][t] + matmul(h, weight));
    return h;
  };
  return {by_bytes(inputs_of(v, {{n[2], n[2]}, n}), unrolled).run, 1e3 * static_cast<double>(n[0])};
}

std::vector<Family> streaming_families() {
  const std::string_view matrix = "rows, columns";
  return {
      {"elementwise", matrix, gigabytes, around({2048, 2048}, {{2047, 2049}, {2039, 2053}, {6480, 6480}}),
       elementwise_chain},
      {"multiply", matrix, gigabytes, matrices(), multiplication},
      {"gelu", matrix, gigabytes, around({1024, 512}, {{1023, 513}, {1021, 509}, {10240, 512}}), activation},
      {"broadcast", "rows, columns, repeated dim", gigabytes, along_each_dim(matrices()), broadcast},
      family_along_dims<[](const Tensor& x, int64_t dim) { return mean(x, dim); }>("mean", matrices()),
      family_along_dims<[](const Tensor& x, int64_t dim) { return var(x, dim); }>("var", matrices()),
      family_along_dims<[](const Tensor& x, int64_t dim) { return amax(x, dim); }>("amax", matrices()),
      family_along_dims<[](const Tensor& x, int64_t dim) { return argmax(x, dim); }>("argmax", matrices()),
      family_along_dims<[](const Tensor& x, int64_t dim) { return softmax(x, dim); }>("softmax", logits()),
      {"cross_entropy", "rows, classes", gigabytes, logits(), classification},
      {"layer_norm", matrix, gigabytes,
       around({1024, 128}, {{1023, 129}, {1021, 127}, {10240, 128}, {1024, 1280}, {171, 768}, {8192, 16}}),
       norm_of_rows},
      {"batch_norm", "batch, channels, ...", gigabytes,
       around({64, 32, 28, 28}, {{63, 33, 27, 29},
                                 {61, 31, 29, 29},
                                 {64, 32, 32, 32},
                                 {640, 32, 28, 28},
                                 {64, 512, 7, 7},
                                 {256, 512, 4, 4},
                                 {2048, 1024},
                                 {2039, 1021},
                                 {32768, 64}}),
       norm_of_channels},
      {"embedding", "tokens, rows, width", gigabytes,
       around({1024, 256, 128},
              {{1023, 257, 129}, {1021, 251, 127}, {10240, 256, 128}, {1024, 2560, 128}, {8192, 256, 16}}),
       lookup},
  };
}

std::vector<Family> matrix_families() {
  return {
      {"matmul", "m, k, n", gigaflops,
       around({1024, 1024, 1024}, {{1023, 1025, 1023},
                                   {1021, 1031, 1019},
                                   {2200, 2200, 2200},
                                   {127, 127, 127},
                                   {64, 16384, 64},
                                   {2048, 64, 2048}}),
       full_product},
      {"batched_matmul", "batch, m, k, n", gigaflops,
       around({32, 128, 32, 128}, {{33, 127, 33, 129},
                                   {31, 131, 31, 127},
                                   {320, 128, 32, 128},
                                   {32, 128, 128, 32},
                                   {64, 64, 64, 64},
                                   {512, 32, 32, 32}}),
       full_product},
      {"skinny_matmul", "m, k, n", gigabytes,
       around({1, 1024, 1024}, {{1, 1021, 1031},
                                {1, 3240, 3240},
                                {4, 1024, 1024},
                                {1024, 1024, 1},
                                {1024, 1024, 4},
                                {1024, 1, 1024},
                                {1024, 4, 1024},
                                {174763, 3, 3},
                                {3, 174763, 3}}),
       skinny_product},
      {"linear", "rows, in, out", gigaflops,
       around({128, 784, 512}, {{127, 785, 513},
                                {131, 787, 509},
                                {1280, 784, 512},
                                {32, 784, 512},
                                {1024, 128, 384},
                                {1024, 512, 128},
                                {128, 256, 10},
                                {64, 3136, 10}}),
       linear_layer},
      {"attention", "batch, heads, length, width, causal", gigaflops,
       around({8, 4, 128, 32, 1}, {{7, 5, 127, 33, 1},
                                   {7, 3, 131, 31, 1},
                                   {80, 4, 128, 32, 1},
                                   {1, 4, 1280, 32, 1},
                                   {8, 4, 128, 64, 1},
                                   {32, 4, 32, 32, 1},
                                   {8, 4, 128, 32, 0}}),
       attention},
      {"cholesky", "n", gigaflops, around({512}, {{511}, {513}, {509}, {256}, {1024}, {1103}}, float64), factorisation},
      {"solve_triangular", "n, right sides", gigaflops,
       around({512, 512}, {{511, 513}, {509, 521}, {1103, 1103}, {512, 64}}, float64), solve_for_many},
      {"skinny_solve", "n, right sides", gigabytes,
       around({512, 1}, {{511, 1}, {513, 1}, {509, 1}, {1619, 1}, {512, 3}}, float64), solve_for_few},
  };
}

std::vector<Family> image_families() {
  const std::string_view window = "batch, channels, side, kernel, stride";
  const Variants pools = around({64, 32, 28, 2, 2}, {{63, 33, 27, 2, 2},
                                                     {61, 31, 29, 2, 2},
                                                     {64, 32, 32, 2, 2},
                                                     {640, 32, 28, 2, 2},
                                                     {64, 64, 14, 2, 2},
                                                     {64, 256, 8, 2, 2},
                                                     {64, 32, 28, 3, 2}});
  return {
      {"conv2d", "batch, in, out, side, kernel, stride", gigaflops,
       around({64, 32, 64, 14, 3, 1}, {{63, 33, 65, 15, 3, 1},
                                       {61, 31, 61, 13, 3, 1},
                                       {64, 32, 64, 16, 3, 1},
                                       {640, 32, 64, 14, 3, 1},
                                       {1, 32, 64, 112, 3, 1},
                                       {64, 32, 64, 28, 3, 2},
                                       {64, 128, 128, 14, 1, 1},
                                       {32, 32, 64, 14, 5, 1},
                                       {32, 256, 256, 4, 3, 1},
                                       {16, 512, 512, 2, 3, 1},
                                       {64, 1, 32, 28, 3, 1},
                                       {2, 3, 64, 224, 7, 2}}),
       convolution},
      {"depthwise", window, gigabytes,
       around({16, 64, 28, 3, 1}, {{15, 65, 27, 3, 1},
                                   {17, 61, 29, 3, 1},
                                   {160, 64, 28, 3, 1},
                                   {16, 64, 28, 3, 2},
                                   {16, 64, 28, 5, 1},
                                   {16, 512, 7, 3, 1}}),
       depthwise_convolution},
      {"max_pool2d", window, gigabytes, pools, pooling<true>},
      {"avg_pool2d", window, gigabytes, pools, pooling<false>},
  };
}

std::vector<Family> loop_families() {
  const std::string_view tensors = "tensors, rows, columns";
  const Variants models =
      around({1, 512, 784}, {{1, 511, 785}, {1, 509, 787}, {1, 5120, 784}, {24, 128, 128}, {200, 32, 64}});
  return {
      {"adam", tensors, gigabytes, models, optimiser_step<Adam, AdamOptions>},
      {"sgd", tensors, gigabytes, models, optimiser_step<Sgd, SgdOptions>},
      {"recurrence", "steps, batch, width", "million steps/s",
       around({100, 1, 32}, {{101, 1, 31}, {99, 1, 33}, {97, 1, 37}, {1000, 1, 32}, {100, 2, 32}, {100, 3, 17}},
              float64),
       recurrence},
  };
}

}  // namespace

std::vector<Family> all_families() {
  std::vector<Family> all;
  for (const auto& group : {streaming_families(), matrix_families(), image_families(), loop_families()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace backplane::bench
