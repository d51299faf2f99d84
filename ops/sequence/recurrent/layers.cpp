// One layer and one direction of an LSTM or a GRU: the arguments are checked and packed, and a recurrence does the
// rest.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "sequence/recurrent/cells.hpp"
#include "sequence/recurrent/packing.hpp"
#include "sequence/recurrent/recurrence.hpp"

namespace backplane::kernels {
namespace {

void require_recurrent_shapes(const RecurrentTensors& in, int64_t gates) {
  require(in.x.rank() == 3 && in.x.size(0) > 0 && in.x.size(2) > 0,
          "x must be [steps, batch, inputs], with at least one step and one input, but is ", in.x.shape());
  const Dims weight_ih = in.weight_ih.shape();
  require(weight_ih.rank() == 2 && weight_ih[0] > 0 && weight_ih[0] % gates == 0 && weight_ih[1] == in.x.size(2),
          "weight_ih must be [", gates, " * hidden, ", in.x.size(2), "], but is ", weight_ih);
  const int64_t hidden = weight_ih[0] / gates;
  if (in.weight_hr.defined()) {
    require(in.weight_hr.rank() == 2 && in.weight_hr.size(0) > 0 && in.weight_hr.size(1) == hidden,
            "weight_hr must be [outputs, ", hidden, "], but is ", in.weight_hr.shape());
  }
  const int64_t outputs = in.weight_hr.defined() ? in.weight_hr.size(0) : hidden;
  const auto require_shape = [](const char* name, const Tensor& given, Dims wanted) {
    if (given.defined()) require(given.shape() == wanted, name, " must be ", wanted, ", but is ", given.shape());
  };
  require_shape("weight_hh", in.weight_hh, {weight_ih[0], outputs});
  require_shape("bias_ih", in.bias_ih, {weight_ih[0]});
  require_shape("bias_hh", in.bias_hh, {weight_ih[0]});
  require_shape("h0", in.h0, {in.x.size(1), outputs});
  require_shape("c0", in.memory0, {in.x.size(1), hidden});
}

/// `in` has padded sequences, and may lack the first state.
RecurrentResults run_padded(decltype(&packed_lstm) recurrence, int64_t gates, RecurrentTensors in,
                            const Tensor& lengths, bool reverse) {
  require_recurrent_shapes(in, gates);
  const int64_t batch = in.x.size(1);
  const SequencePacking packing(in.x.size(0), batch, lengths, reverse);
  const auto first_state = [&](const Tensor& given, int64_t width) {
    return given.defined() ? packing.sort(given) : zeros({batch, width}, in.x.dtype());
  };
  in.x = packing.pack(in.x);
  in.h0 = first_state(in.h0, in.weight_hh.size(1));
  in.memory0 = first_state(in.memory0, in.weight_hh.size(0) / gates);
  const RecurrentResults packed = recurrence(in, packing.counts());
  return {packing.unpack(packed.y), packing.unsort(packed.h), packing.unsort(packed.memory)};
}

struct LstmLayer : Function<LstmLayer> {
  static constexpr auto signature =
      "lstm_layer(Tensor x, Tensor weight_ih, Tensor weight_hh, Tensor? bias_ih=None, Tensor? bias_hh=None, "
      "Tensor? h0=None, Tensor? c0=None, Tensor<int64>? lengths=None, bool reverse=False, Tensor? weight_hr=None) -> "
      "(Tensor y, Tensor h, Tensor c)";
  static constexpr auto description =
      "One layer and direction of an LSTM over x [steps, batch, inputs]: every step's h, and the last h and c";

  static Tensors<3> compose(const Tensor& x, const Tensor& weight_ih, const Tensor& weight_hh, const Tensor& bias_ih,
                            const Tensor& bias_hh, const Tensor& h0, const Tensor& c0, const Tensor& lengths,
                            bool reverse, const Tensor& weight_hr) {
    const auto [y, h, c] = run_padded(packed_lstm, LstmCell::gates,
                                      {x, weight_ih, weight_hh, bias_ih, bias_hh, h0, c0, weight_hr}, lengths, reverse);
    return {y, h, c};
  }
};

struct GruLayer : Function<GruLayer> {
  static constexpr auto signature =
      "gru_layer(Tensor x, Tensor weight_ih, Tensor weight_hh, Tensor? bias_ih=None, Tensor? bias_hh=None, "
      "Tensor? h0=None, Tensor<int64>? lengths=None, bool reverse=False) -> (Tensor y, Tensor h)";
  static constexpr auto description =
      "One layer and direction of a GRU over x [steps, batch, inputs]: every step's h, and the last one";

  static Tensors<2> compose(const Tensor& x, const Tensor& weight_ih, const Tensor& weight_hh, const Tensor& bias_ih,
                            const Tensor& bias_hh, const Tensor& h0, const Tensor& lengths, bool reverse) {
    const RecurrentResults results = run_padded(
        packed_gru, GruCell::gates, {x, weight_ih, weight_hh, bias_ih, bias_hh, h0, h0, {}}, lengths, reverse);
    return {results.y, results.h};
  }
};

const Registered<LstmLayer, GruLayer> recurrent_layers;

}  // namespace
}  // namespace backplane::kernels
