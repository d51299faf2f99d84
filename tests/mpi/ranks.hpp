// The tests of this folder run alone, and under mpirun from jobs_test.py.
#pragma once

#include <backplane/mpi.hpp>

#include "support/expect.hpp"

namespace mpi = bp::mpi;

/// Values that differ from rank to rank, and that any rank can work out for any other.
inline bp::Tensor values_of(int64_t rank, bp::Dims shape, uint64_t seed = 0) {
  bp::Generator generator(100 * seed + rank);
  return bp::randn(shape, bp::float64, generator);
}

inline bp::Tensor values_of_all(bp::Dims shape) {
  std::vector<bp::Tensor> rows(mpi::size());
  for (int64_t rank = 0; rank < mpi::size(); ++rank) rows[rank] = values_of(rank, shape);
  return bp::stack(rows);
}

inline bool is_last_rank() { return mpi::rank() == mpi::size() - 1; }

inline auto with_several_ranks() {
  return boost::unit_test::precondition([](boost::unit_test::test_unit_id) { return mpi::size() > 1; });
}
