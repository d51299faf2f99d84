// Uses backplane from the destructors of objects that are older than all of its own, and so outlive them.
#include <backplane/gradcheck.hpp>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "workout.hpp"

namespace {

namespace bp = backplane;

std::string use_everything() {
  const bp::Tensor x = bp::tensor({1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0}).requires_grad(true).named("x");
  std::string text =
      bp::expression(bp::call("lgamma", x) * x + 1) + bp::to_string(workout()[0][bp::Slice(0, 3)].to(bp::float32));
  text += to_string(bp::gradcheck::check([](const std::vector<bp::Tensor>& in) { return bp::digamma(in[0]); }, {x}));
  text += bp::load(SOURCE_DIR "/plugins/swish").operators.at(0).name();
  try {
    bp::matmul(x, bp::ones({3}));
  } catch (const bp::Error& error) {
    text += error.what();
  }
  return text;
}

class Survivor {
 public:
  Survivor() = default;
  Survivor(const Survivor&) = delete;
  Survivor& operator=(const Survivor&) = delete;
  ~Survivor() {
    const std::string text = use_everything();
    result_.backward();
    if (text == expected_ && leaf_.grad().item() == 6) return;
    std::printf("at first:\n%s\nin a destructor:\n%s\n", expected_.c_str(), text.c_str());
    std::fflush(stdout);
    std::_Exit(EXIT_FAILURE);
  }

  void start() {
    expected_ = use_everything();
    leaf_ = bp::tensor(3.0).requires_grad(true);
    result_ = leaf_ * leaf_;
  }

 private:
  std::string expected_;
  bp::Tensor leaf_;
  bp::Tensor result_;
};

Survivor of_the_process;
thread_local Survivor of_a_thread;

}  // namespace

int main() {
  of_a_thread.start();
  of_the_process.start();
  std::jthread([] { of_a_thread.start(); }).join();
}
