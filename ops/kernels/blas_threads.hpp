// OpenBLAS sizes its team by settings that belong to the host: OpenMP's, or in its pthread build its own.
#pragma once

namespace backplane::kernels {

/// Gives BLAS and LAPACK `count` threads for a scope, and then puts the host's settings back.
class [[nodiscard]] BlasThreads {
 public:
  explicit BlasThreads(int count);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();

 private:
  int saved_count_;
  int saved_dynamic_;
};

}  // namespace backplane::kernels
