// How well the model predicts a text of two or more tokens.
#pragma once

#include "model.hpp"

/// The mean loss of every token but the first. A long text is read in consecutive windows of n_positions.
double mean_loss(const Gpt2& model, const bp::Tensor& tokens);

/// For a comparison with another implementation: a safetensors file of the "ids", the "logits" after each but the
/// last, the "loss", and its gradient by each parameter, as in "grad.wte.weight". The text must fit in one window.
void save_logits_and_gradients(const Gpt2& model, const bp::Tensor& tokens, const std::filesystem::path& path);
