// MPI answers calls that do not match with a hang or with garbage, so the ranks first compare their calls.
#pragma once

#include <mpi.h>

#include <backplane/error.hpp>
#include <string>

namespace backplane::mpi {

/// What a rank is about to do, as lines of "subject\tvalue".
class CallDescription {
 public:
  /// The activity completes "rank 1 ...".
  explicit CallDescription(std::string_view activity) { add("what to do", activity); }

  /// The subject completes "the ranks disagree on ...", and the parts "rank 1 ...".
  template <class... Parts>
  CallDescription& add(std::string_view subject, const Parts&... parts) {
    text_ += message(subject, '\t', parts..., '\n');
    return *this;
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Returns on every rank, or fails on every rank with the first difference. It costs one reduction of two numbers.
void require_same_call(const CallDescription& description);

/// Waits until every rank has called this. A collective that another rank calls meanwhile fails there instead of
/// hanging, and the result is then false.
bool wait_for_all_to_finish(MPI_Comm ranks) noexcept;

}  // namespace backplane::mpi
