// The workloads of one operator each, in libtorch. ../README.md defines them.
#include "workload.hpp"

namespace {

struct Variant {
  /// 1 for the usual size, or 10.
  int64_t times;
  at::MemoryFormat layout;

  Tensor images(at::IntArrayRef shape, int seed) const { return values(shape, seed).contiguous(layout); }
};

Workload operator_call(const Tensors& params, const std::function<Tensor()>& call) {
  const Tensor y = call();
  // In the layout of the result, as the next layer would hand it back.
  const Tensor upstream = values(y.sizes(), 3);
  const bool is_channels_last = y.is_contiguous(at::MemoryFormat::ChannelsLast);
  return {.params = params,
          .loss = call,
          .upstream = is_channels_last ? upstream.contiguous(at::MemoryFormat::ChannelsLast) : upstream};
}

Workload conv_transpose2d_call(Variant v) {
  const Tensor x = v.images({4 * v.times, 64, 32, 32}, 1);
  const Tensor weight = values({64, 32, 4, 4}, 10, 0.0625).contiguous(v.layout), bias = values({32}, 11);
  return operator_call({x, weight, bias},
                       [=] { return at::conv_transpose2d(x, weight, bias, /*stride=*/2, /*padding=*/1); });
}

Workload conv_transpose2d_2x2_call(Variant v) {
  const Tensor x = v.images({4 * v.times, 128, 32, 32}, 1);
  const Tensor weight = values({128, 64, 2, 2}, 10, 0.0625).contiguous(v.layout), bias = values({64}, 11);
  return operator_call({x, weight, bias}, [=] { return at::conv_transpose2d(x, weight, bias, /*stride=*/2); });
}

Workload interpolate_call(Variant v) {
  const Tensor x = v.images({4 * v.times, 32, 64, 64}, 1);
  return operator_call({x}, [=] { return at::upsample_bilinear2d(x, {128, 128}, /*align_corners=*/false); });
}

Workload grid_sample_call(Variant v) {
  const Tensor x = v.images({4 * v.times, 16, 64, 64}, 1), grid = values({4 * v.times, 64, 64, 2}, 2, 1.05);
  constexpr int64_t bilinear = 0, zeros = 0;
  return operator_call({x, grid}, [=] { return at::grid_sampler(x, grid, bilinear, zeros, /*align_corners=*/false); });
}

Workload group_norm_call(Variant v) {
  const Tensor x = v.images({4 * v.times, 128, 32, 32}, 1), weight = values({128}, 10), bias = values({128}, 11);
  return operator_call({x, weight, bias}, [=] { return at::group_norm(x, 32, weight, bias); });
}

Workload lstm_call(Variant v) {
  const Tensor x = values({50, 16 * v.times, 128}, 1), start = at::zeros({1, 16 * v.times, 256});
  const Tensors weights{values({1024, 128}, 10, 0.0625), values({1024, 256}, 11, 0.0625), values({1024}, 12, 0.0625),
                        values({1024}, 13, 0.0625)};
  Tensors params = weights;
  params.push_back(x);
  return operator_call(params, [=] {
    return std::get<0>(at::lstm(x, {start, start}, weights, /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0,
                                /*train=*/at::GradMode::is_enabled(), /*bidirectional=*/false, /*batch_first=*/false));
  });
}

Workload stft_call(Variant v) {
  const Tensor x = values({8 * v.times, 16000}, 1), window = values({512}, 2);
  return operator_call({x}, [=] {
    return at::view_as_real(at::stft(x, 512, /*hop_length=*/128, /*win_length=*/512, window, /*center=*/true, "reflect",
                                     /*normalized=*/false, /*onesided=*/true, /*return_complex=*/true));
  });
}

}  // namespace

std::vector<Entry> operator_entries(at::MemoryFormat layout) {
  std::vector<Entry> both_sizes;
  const auto add = [&](const std::string& name, Workload (*make)(Variant)) {
    both_sizes.push_back({name, [=] { return make({1, layout}); }});
    both_sizes.push_back({name + "_x10", [=] { return make({10, layout}); }});
  };
  add("conv_transpose2d", conv_transpose2d_call);
  add("conv_transpose2d_2x2", conv_transpose2d_2x2_call);
  add("interpolate", interpolate_call);
  add("grid_sample", grid_sample_call);
  add("group_norm", group_norm_call);
  add("lstm", lstm_call);
  add("stft", stft_call);
  return both_sizes;
}
