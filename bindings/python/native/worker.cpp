#include "worker.hpp"

#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <backplane/gradcheck/foreign_worker.hpp>

#include "checker/checker.hpp"

namespace nb = nanobind;
namespace gc = backplane::gradcheck;
using namespace nb::literals;

namespace backplane::python {
namespace {

using Worker = gc::ForeignWorker;
using Arguments = const std::vector<ExampleArgument>&;
using Positions = const std::vector<std::size_t>&;

void bind_messages(nb::module_& module) {
  nb::enum_<Worker::Task>(module, "Task")
      .value("list", Worker::Task::list)
      .value("search", Worker::Task::search)
      .value("run_cases", Worker::Task::run_cases)
      .value("report_crash", Worker::Task::report_crash);
  nb::class_<Worker::Assignment>(module, "Assignment")
      .def_ro("task", &Worker::Assignment::task)
      .def_ro("targets", &Worker::Assignment::targets)
      .def_ro("seed", &Worker::Assignment::seed)
      .def_ro("effort", &Worker::Assignment::effort)
      .def_ro("budget", &Worker::Assignment::budget)
      .def_ro("cases", &Worker::Assignment::cases)
      .def_ro("traceback_descriptor", &Worker::Assignment::traceback_descriptor)
      .def_ro("traceback_signal", &Worker::Assignment::traceback_signal);
  nb::class_<Worker::Function>(module, "ListedFunction")
      .def(nb::init<std::string, std::string, std::string>(), "name"_a, "target"_a, "file"_a);
}

gc::Result search_in(Worker& worker, const OwnedOperator& op, Arguments example, Positions checked,
                     const gc::Options& options, const std::function<void(gc::Result)>& on_update) {
  return check_callbacks(options, [&](const gc::Options& pinned) {
    return worker.search(op, example_from(example, checked), pinned, on_update);
  });
}

gc::Result run_case_in(Worker& worker, std::size_t index, const OwnedOperator& op, Arguments example, Positions checked,
                       const gc::Options& options) {
  return check_callbacks(options, [&](const gc::Options& pinned) {
    return worker.run_case(index, op, example_from(example, checked), pinned);
  });
}

}  // namespace

void bind_worker(nb::module_& module) {
  bind_messages(module);
  nb::class_<Worker>(module, "Worker")
      .def(nb::init<>())
      .def_prop_ro("assignment", &Worker::assignment)
      .def("begin_loading", &Worker::begin_loading)
      .def("begin_first_calls", &Worker::begin_first_calls, "phase"_a)
      .def("describe_example", &Worker::describe_example, "text"_a)
      .def("search", search_in, "op"_a, "example"_a, "checked"_a, "options"_a, "on_update"_a)
      .def("run_case", run_case_in, "index"_a, "op"_a, "example"_a, "checked"_a, "options"_a)
      .def(
          "previous_crash", [](Worker& worker, const OwnedOperator& op) { return worker.previous_crash(op); }, "op"_a)
      .def_static("send_listing", &Worker::send_listing, "functions"_a, "notes"_a)
      .def_static("send", &Worker::send, "result"_a)
      .def_static("finish", &Worker::finish)
      .def_static("refuse", &Worker::refuse, "reason"_a);
}

}  // namespace backplane::python
