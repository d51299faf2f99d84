#include "ops/nn/definitions.hpp"

namespace {

// The inputs are x, weight_ih, weight_hh, bias_ih, bias_hh and h0, and for an LSTM c0 and perhaps weight_hr.
bool is_lstm(const Inputs& in) { return in.size() > 6; }

/// It keeps a long recurrence from magnifying its rounding errors.
bp::Tensor damped(const bp::Tensor& weight) { return weight / std::sqrt(4 * weight.size(1)); }

bp::Tensor in_one_vector(bp::TensorList parts) {
  Inputs flat;
  for (const bp::Tensor& part : parts) flat.push_back(bp::reshape(part, {-1}));
  return bp::cat(flat);
}

bp::Tensor fused_layer(const Inputs& in, const bp::Tensor& lengths, bool reverse) {
  if (!is_lstm(in))
    return in_one_vector(bp::gru_layer(in[0], damped(in[1]), damped(in[2]), in[3], in[4], in[5], lengths, reverse));
  return in_one_vector(bp::lstm_layer(in[0], damped(in[1]), damped(in[2]), in[3], in[4], in[5], in[6], lengths, reverse,
                                      in.size() > 7 ? damped(in[7]) : bp::Tensor()));
}

/// The next state, which is h and perhaps c.
Inputs plain_step(const Inputs& in, const bp::Tensor& x, const Inputs& state) {
  const bp::Shape sizes = is_lstm(in) ? bp::Shape::filled(4, in[6].size(1)) : bp::Shape::filled(3, in[5].size(1));
  const Inputs a = bp::split(bp::linear(x, damped(in[1]), in[3]), sizes, 1);
  const Inputs b = bp::split(bp::linear(state[0], damped(in[2]), in[4]), sizes, 1);
  const auto gate = [&](int i) { return bp::sigmoid(a[i] + b[i]); };
  if (!is_lstm(in)) return {(1 - gate(1)) * bp::tanh(a[2] + gate(0) * b[2]) + gate(1) * state[0]};
  const bp::Tensor c = gate(1) * state[1] + gate(0) * bp::tanh(a[2] + b[2]);
  const bp::Tensor h = gate(3) * bp::tanh(c);
  return {in.size() > 7 ? bp::linear(h, damped(in[7])) : h, c};
}

bp::Tensor plain_layer(const Inputs& in, const bp::Tensor& lengths, bool reverse) {
  const int64_t steps = in[0].size(0);
  Inputs state(in.begin() + 5, in.begin() + (is_lstm(in) ? 7 : 6));
  Inputs outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = reverse ? steps - 1 - i : i;
    const bp::Tensor exists = lengths.defined() ? bp::unsqueeze(lengths, 1) > step : bp::scalar(true);
    const Inputs next = plain_step(in, in[0][step], state);
    outputs[step] = bp::where(exists, next[0], 0);
    for (std::size_t part = 0; part < state.size(); ++part) state[part] = bp::where(exists, next[part], state[part]);
  }
  state.insert(state.begin(), bp::stack(outputs));
  return in_one_vector(state);
}

/// A GRU, an LSTM, and an LSTM with a projection.
void check_layers(int64_t steps, int64_t batch, int64_t hidden, const bp::Tensor& lengths, bool reverse) {
  for (const auto& [count, gates, outputs] :
       {std::array<int64_t, 3>{6, 3, hidden}, {7, 4, hidden}, {8, 4, hidden / 2}}) {
    const int64_t terms = gates * hidden;
    const std::vector<bp::Shape> shapes{{steps, batch, 5}, {terms, 5},       {terms, outputs}, {terms},
                                        {terms},           {batch, outputs}, {batch, hidden},  {outputs, hidden}};
    check_against_definition([&](const Inputs& in) { return fused_layer(in, lengths, reverse); },
                             [&](const Inputs& in) { return plain_layer(in, lengths, reverse); },
                             std::vector<bp::Dims>(shapes.begin(), shapes.begin() + count));
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(recurrent_layers_match_their_definitions_when_threads_take_sequences) {
  check_layers(31, 61, 37, {}, false);
}

BOOST_AUTO_TEST_CASE(recurrent_layers_match_their_definitions_when_threads_share_each_step) {
  check_layers(4, 11, 203, {}, true);
}

BOOST_AUTO_TEST_CASE(recurrent_layers_match_their_definitions_for_sequences_of_many_lengths) {
  const bp::Tensor lengths = 1 + bp::floor(bp::abs(bp::sin(noise({70}, 5))) * 29).to(bp::int64);
  for (const bool reverse : {false, true}) check_layers(31, 70, 33, lengths, reverse);
}

BOOST_AUTO_TEST_CASE(a_recurrent_layer_gives_the_same_without_a_graph) {
  const bp::Tensor x = noise({40, 50, 3}, 1);
  const bp::Tensor weight = noise({12, 3}, 2);
  const auto unrecorded = bp::lstm_layer(x, weight, weight);
  const auto recorded = bp::lstm_layer(x.detach().requires_grad(true), weight, weight);
  BOOST_TEST(is_close(in_one_vector(unrecorded), in_one_vector(recorded).detach(), 0));
}

BOOST_AUTO_TEST_CASE(a_nan_in_the_padding_reaches_no_result_and_no_gradient) {
  const bp::Tensor lengths = bp::tensor({1, 3});
  const bp::Tensor exists = bp::unsqueeze(bp::unsqueeze(bp::arange(4), 1) < lengths, 2);
  const auto layer = [&](const Inputs& in) { return fused_layer(in, lengths, true); };
  Inputs in{noise({4, 2, 2}, 0), noise({6, 2}, 1), noise({6, 2}, 2), noise({6}, 3), noise({6}, 4), noise({2, 2}, 5)};
  const Inputs clean = result_and_gradients(layer, in, bp::float64);
  in[0] = bp::where(exists, in[0], NAN);
  for (const bool create_graph : {false, true}) {
    const Inputs spoilt = result_and_gradients(layer, in, bp::float64, {.create_graph = create_graph});
    BOOST_TEST(is_close(in_one_vector(spoilt).detach(), in_one_vector(clean).detach(), 1e-12, 1e-14));
  }
}

BOOST_AUTO_TEST_CASE(recurrent_layers_say_what_they_refuse) {
  const bp::Tensor x = bp::ones({3, 2, 2});
  const bp::Tensor weight = bp::ones({8, 2});
  CHECK_FAILS(bp::lstm_layer(x[0], weight, weight), "lstm_layer: x must be [steps, batch, inputs]");
  CHECK_FAILS(bp::gru_layer(x, weight, weight), "weight_ih must be [3 * hidden, 2], but is [8, 2]");
  CHECK_FAILS(bp::lstm_layer(x, weight, weight.T()), "weight_hh must be [8, 2], but is [2, 8]");
  CHECK_FAILS(bp::lstm_layer(x, weight, weight, weight), "bias_ih must be [8]");
  CHECK_FAILS(bp::lstm_layer(x, weight, weight, {}, {}, {}, x), "c0 must be [2, 2]");
  CHECK_FAILS(bp::lstm_layer(x, weight, weight, {}, {}, {}, {}, bp::tensor({1})), "lengths must be [2]");
  CHECK_FAILS(bp::lstm_layer(x, weight, weight, {}, {}, {}, {}, bp::tensor({1, 4})), "from 1 to 3", "one is 4");
}

BOOST_AUTO_TEST_CASE(a_saturated_gate_keeps_its_slope) {
  // With no weights and an h of 1, the next h is sigmoid(50), which rounds to 1.
  const bp::Tensor bias = leaf({0.0, 50.0, 0.0});
  const bp::Tensor none = bp::zeros({3, 1}, bp::float64);
  const auto [y, h] = bp::gru_layer(bp::ones({1, 1, 1}), none, none, bias, std::nullopt, bp::ones({1, 1}));
  BOOST_TEST(is_close(bp::grad(bp::sum(h), bias), {0.0, std::exp(-50.0), std::exp(-50.0)}));
}
