#include "idx.hpp"

#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <memory>

namespace bp = backplane;

namespace {

/// The whole file. Only at its end does zlib compare the checksum.
std::vector<uint8_t> read_gzipped(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  bp::require(file != nullptr, path, ": cannot open it: ", std::strerror(errno));

  constexpr int chunk = 1 << 20;
  std::vector<uint8_t> bytes;
  for (int count = chunk; count == chunk;) {
    const std::size_t size = bytes.size();
    bytes.resize(size + chunk);
    count = gzread(file.get(), &bytes[size], chunk);
    bytes.resize(size + std::max(count, 0));
  }
  int status = Z_OK;
  const char* problem = gzerror(file.get(), &status);  // It begins with the path.
  bp::require(status == Z_OK, problem, status == Z_ERRNO ? "" : "; the file is damaged");
  return bytes;
}

}  // namespace

IdxArray read_idx(const std::string& path, int rank) {
  IdxArray array{{}, read_gzipped(path)};
  std::vector<uint8_t>& bytes = array.bytes;
  const auto big_endian_word = [&](int index) {
    int64_t word = 0;
    for (int i = 0; i < 4; ++i) word = word << 8 | bytes[4 * index + i];
    return word;
  };

  // The first word holds the element type and the rank, and one word for each size follows.
  constexpr int unsigned_bytes = 0x0800;
  const int header_size = 4 * (1 + rank);
  bp::require(std::ssize(bytes) >= header_size && big_endian_word(0) == unsigned_bytes + rank, path,
              ": not an IDX file of bytes with rank ", rank);
  double promised = 1;
  for (int dim = 0; dim < rank; ++dim) {
    array.shape.push_back(big_endian_word(1 + dim));
    promised *= static_cast<double>(array.shape.back());
  }
  bytes.erase(bytes.begin(), bytes.begin() + header_size);
  bp::require(promised == static_cast<double>(bytes.size()), path, ": its header says ", array.shape, ", but ",
              bytes.size(), " bytes follow; the file is damaged");
  return array;
}
