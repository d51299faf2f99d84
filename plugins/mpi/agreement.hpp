// MPI answers calls that do not match with a hang or with garbage, so the ranks first compare what they mean to do.
#pragma once

#include <mpi.h>

#include <backplane/error.hpp>
#include <string>

namespace backplane::mpi {

/// What a rank is about to do, as lines of "subject\tvalue".
class Intent {
 public:
  /// The activity completes "rank 1 ...".
  explicit Intent(std::string_view activity) { add("what to do", activity); }

  /// The subject completes "the ranks disagree on ...", and the parts "rank 1 ...".
  template <class... Parts>
  Intent& add(std::string_view subject, const Parts&... parts) {
    text_ += message(subject, '\t', parts..., '\n');
    return *this;
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Returns on every rank, or fails on every rank with the first difference. It costs one reduction of two numbers.
void agree(const Intent& intent);

/// Waits until all ranks leave. Meanwhile it makes every collective that they call fail, and returns false if any did.
bool leave(MPI_Comm ranks) noexcept;

}  // namespace backplane::mpi
