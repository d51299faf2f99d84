#pragma once

namespace backplane::gradcheck {

/// While one of these lives, the core checks the contract of every call, also for operators that opt out.
/// The option is the whole process's, so scopes on several threads may overlap: the last to end restores it.
class AllCallsChecked {
 public:
  AllCallsChecked();
  AllCallsChecked(const AllCallsChecked&) = delete;
  AllCallsChecked& operator=(const AllCallsChecked&) = delete;
  ~AllCallsChecked();
};

}  // namespace backplane::gradcheck
