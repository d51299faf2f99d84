#pragma once

#include <backplane/tensor.hpp>
#include <string>

struct Dataset {
  backplane::Tensor images;  // [n, 1, height, width], from 0 to 1
  backplane::Tensor labels;  // [n]
};

/// `part` is "train" or "t10k".
Dataset load_dataset(const std::string& folder, const std::string& part);
