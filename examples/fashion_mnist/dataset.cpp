#include "dataset.hpp"

#include <algorithm>
#include <backplane/create.hpp>
#include <filesystem>

#include "idx.hpp"

namespace bp = backplane;

Dataset load_dataset(const std::string& folder, const std::string& part) {
  bp::require(std::filesystem::is_directory(folder), folder,
              ": no such folder; install Debian's dataset-fashion-mnist, or give --data "
              "a folder with the data set's four *-ubyte.gz files");
  const std::string prefix = folder + "/" + part;
  const IdxArray images = read_idx(prefix + "-images-idx3-ubyte.gz", 3);
  const IdxArray labels = read_idx(prefix + "-labels-idx1-ubyte.gz", 1);
  const int64_t count = labels.shape[0];
  bp::require(!images.bytes.empty() && images.shape[0] == count, prefix, ": images ", images.shape, " do not go with ",
              count, " labels");

  const bp::Tensor pixels = bp::empty({count, 1, images.shape[1], images.shape[2]});
  std::ranges::transform(images.bytes, pixels.mutable_data<float>(), [](float shade) { return shade / 255; });
  return {pixels, bp::tensor(labels.bytes)};
}
