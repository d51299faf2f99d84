// Reads IDX, the format of MNIST and its relatives.
#pragma once

#include <backplane/shape.hpp>
#include <cstdint>
#include <string>
#include <vector>

struct IdxArray {
  backplane::Shape shape;
  std::vector<uint8_t> bytes;
};

/// Reads an array of bytes with `rank` dims, gzipped or not. Throws an Error that names a missing or damaged file.
IdxArray read_idx(const std::string& path, int rank);
