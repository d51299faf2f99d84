#include "kernels/blas_threads.hpp"

#include <boost/test/unit_test.hpp>
#include <optional>

namespace {

using backplane::kernels::BlasThreads;

constexpr int pthread_build = 1;
constexpr int openmp_build = 2;

/// This program stands in for OpenBLAS, since a system has only one of its builds.
struct {
  int build;
  int threads;
} openblas;

}  // namespace

extern "C" {
int openblas_get_parallel() { return openblas.build; }
int openblas_get_num_threads() { return openblas.threads; }
void openblas_set_num_threads(int count) { openblas.threads = count; }
}

BOOST_AUTO_TEST_CASE(a_pool_of_pthreads_gets_its_count_back_when_the_last_scope_ends) {
  openblas = {pthread_build, 8};
  std::optional<BlasThreads> first(4);
  BOOST_TEST(openblas.threads == 4);
  std::optional<BlasThreads> second(1);
  first.reset();
  BOOST_TEST(openblas.threads == 1);
  second.reset();
  BOOST_TEST(openblas.threads == 8);
}

BOOST_AUTO_TEST_CASE(a_pool_of_pthreads_never_grows) {
  openblas = {pthread_build, 2};
  const BlasThreads team(16);
  BOOST_TEST(openblas.threads == 2);
}

BOOST_AUTO_TEST_CASE(the_openmp_build_keeps_its_own_count) {
  openblas = {openmp_build, 8};
  const BlasThreads team(1);
  BOOST_TEST(openblas.threads == 8);
}
