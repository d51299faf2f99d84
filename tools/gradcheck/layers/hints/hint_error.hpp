#pragma once

#include <backplane/error.hpp>
#include <string>
#include <vector>

namespace backplane::gradcheck {

/// The keys and the positions in lists that lead to a part of a hint, such as {"args", "x", "range", "1"}.
struct HintPath {
  std::vector<std::string> steps;

  template <class Step>
  HintPath operator/(const Step& step) const {
    HintPath longer = *this;
    longer.steps.push_back(message(step));
    return longer;
  }
};

/// Whoever wrote the hint down turns the path into a place.
class HintError : public Error {
 public:
  HintError(HintPath path, const std::string& text) : Error(text), path_(std::move(path)) {}

  const std::vector<std::string>& path() const { return path_.steps; }

 private:
  HintPath path_;
};

template <class... Parts>
[[noreturn]] void refuse_hint(const HintPath& path, const Parts&... parts) {
  throw HintError(path, message(parts...));
}

/// Gives a path to the error of code that knows of none.
template <class Action>
auto within_hint(const HintPath& path, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused_input) throw;
    refuse_hint(path, error.what());
  }
}

}  // namespace backplane::gradcheck
