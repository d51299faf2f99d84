#include "checker/checker.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
namespace gc = backplane::gradcheck;
using namespace nb::literals;

namespace backplane::python {
namespace {

DType dtype_from(const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  require(dtype.has_value(), "unknown dtype \"", name, "\"; it may be ", known_dtypes);
  return *dtype;
}

void bind_hints(nb::module_& module) {
  nb::class_<gc::InputHint>(module, "InputHint")
      .def(nb::init<>())
      .def_rw("shape", &gc::InputHint::shape)
      .def_rw("range", &gc::InputHint::range)
      .def_rw("closed", &gc::InputHint::closed)
      .def_rw("kind", &gc::InputHint::kind)
      .def_rw("above", &gc::InputHint::above)
      .def_rw("values", &gc::InputHint::values)
      .def_rw("constant", &gc::InputHint::constant)
      .def_rw("at", &gc::InputHint::at)
      .def("set_csr", [](gc::InputHint& hint, std::string row_pointers, std::string columns) {
        hint.csr = {std::move(row_pointers), std::move(columns)};
      });
  nb::class_<gc::Hint>(module, "Hint")
      .def(nb::init<>())
      .def_rw("args", &gc::Hint::args)
      .def_rw("settings", &gc::Hint::settings)
      .def_rw("max_size", &gc::Hint::max_size);
}

void bind_options(nb::module_& module) {
  nb::enum_<gc::Effort>(module, "Effort")
      .value("quick", gc::Effort::quick)
      .value("normal", gc::Effort::normal)
      .value("deep", gc::Effort::deep);
  nb::enum_<gc::NumberFormat>(module, "NumberFormat")
      .value("float64", gc::NumberFormat::float64)
      .value("float32", gc::NumberFormat::float32)
      .value("float16", gc::NumberFormat::float16)
      .value("bfloat16", gc::NumberFormat::bfloat16);
  nb::class_<gc::GuardSet>(module, "GuardSet")
      .def_rw("memory", &gc::GuardSet::memory)
      .def_rw("leaks", &gc::GuardSet::leaks)
      .def_rw("threads", &gc::GuardSet::threads)
      .def_rw("mutation", &gc::GuardSet::mutation)
      .def_rw("hidden_state", &gc::GuardSet::hidden_state)
      .def_rw("linearity", &gc::GuardSet::linearity)
      .def_rw("subsets", &gc::GuardSet::subsets)
      .def_rw("views", &gc::GuardSet::views)
      .def_rw("repeated_tensor", &gc::GuardSet::repeated_tensor)
      .def_rw("memory_reuse", &gc::GuardSet::memory_reuse);
  nb::class_<gc::Conventions>(module, "Conventions")
      .def_rw("nan_at_kink", &gc::Conventions::nan_at_kink)
      .def_rw("any_value_at_kink", &gc::Conventions::any_value_at_kink)
      .def_rw("looser_tolerance", &gc::Conventions::looser_tolerance)
      .def_rw("rtol", &gc::Conventions::rtol);
  nb::class_<gc::FromExample>(module, "FromExample")
      .def_rw("values", &gc::FromExample::values)
      .def_rw("sizes", &gc::FromExample::sizes)
      .def_rw("unequal_sizes", &gc::FromExample::unequal_sizes)
      .def_rw("fixed_sizes", &gc::FromExample::fixed_sizes);
  nb::class_<gc::Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("name", &gc::Options::name)
      .def_rw("seed", &gc::Options::seed)
      .def_rw("effort", &gc::Options::effort)
      .def_rw("budget", &gc::Options::budget)
      .def_rw("strict", &gc::Options::strict)
      .def_rw("precision", &gc::Options::precision)
      .def_rw("guards", &gc::Options::guards)
      .def_rw("accept", &gc::Options::accept)
      .def_rw("hints", &gc::Options::hints)
      .def_rw("infer", &gc::Options::infer)
      .def_rw("few_shapes", &gc::Options::few_shapes)
      .def(
          "set_jvp", [](gc::Options& options, const OwnedOperator& op) { options.jvp = op; }, nb::keep_alive<1, 2>())
      .def(
          "set_reference", [](gc::Options& options, const OwnedOperator& op) { options.reference = op; },
          nb::keep_alive<1, 2>());
}

void bind_findings(nb::module_& module) {
  nb::class_<gc::Entry>(module, "Entry")
      .def_ro("input", &gc::Entry::input)
      .def_ro("input_element", &gc::Entry::input_element)
      .def_ro("output", &gc::Entry::output)
      .def_ro("output_element", &gc::Entry::output_element)
      .def_ro("backward", &gc::Entry::backward)
      .def_ro("numeric", &gc::Entry::numeric)
      .def_ro("error", &gc::Entry::error)
      .def_ro("step", &gc::Entry::step)
      .def_ro("partner_element", &gc::Entry::partner_element)
      .def_ro("partner_weight", &gc::Entry::partner_weight);
  nb::class_<gc::Condition>(module, "Condition")
      .def_ro("input_layout", &gc::Condition::input_layout)
      .def_ro("upstream_layout", &gc::Condition::upstream_layout)
      .def_ro("needed", &gc::Condition::needed);
  nb::class_<gc::Finding>(module, "Finding")
      .def_ro("kind", &gc::Finding::kind)
      .def_ro("subject", &gc::Finding::subject)
      .def_ro("message", &gc::Finding::message)
      .def_ro("pattern", &gc::Finding::pattern)
      .def_ro("explanation", &gc::Finding::explanation)
      .def_ro("what_to_look_for", &gc::Finding::what_to_look_for)
      .def_ro("details", &gc::Finding::details)
      .def_ro("order", &gc::Finding::order)
      .def_ro("entry", &gc::Finding::entry)
      .def_ro("is_warning", &gc::Finding::is_warning)
      .def_ro("is_forward_mode", &gc::Finding::is_forward_mode)
      .def_ro("condition", &gc::Finding::condition)
      .def_ro("upstream", &gc::Finding::upstream)
      .def_ro("output_shapes", &gc::Finding::output_shapes)
      .def_ro("random_seed", &gc::Finding::random_seed)
      .def_ro("saved_case", &gc::Finding::saved_case)
      .def_rw("reproduction", &gc::Finding::reproduction)
      .def("forget_dtype", [](gc::Finding& finding) { finding.dtype.reset(); });
}

void bind_results(nb::module_& module) {
  nb::enum_<gc::Verdict>(module, "Verdict")
      .value("pass_", gc::Verdict::pass)
      .value("fail", gc::Verdict::fail)
      .value("undecided", gc::Verdict::undecided)
      .value("skipped", gc::Verdict::skipped);
  nb::class_<gc::Result>(module, "Result")
      .def(nb::init<>())
      .def_rw("name", &gc::Result::name)
      .def_rw("verdict", &gc::Result::verdict)
      .def_rw("findings", &gc::Result::findings, nb::rv_policy::copy)
      .def_rw("warnings", &gc::Result::warnings, nb::rv_policy::copy)
      .def_rw("notes", &gc::Result::notes)
      .def_ro("sensitivity", &gc::Result::sensitivity)
      .def_ro("order", &gc::Result::order)
      .def_ro("evaluations", &gc::Result::evaluations)
      .def_ro("cases", &gc::Result::cases)
      .def_ro("dropped", &gc::Result::dropped)
      .def_ro("unjudged", &gc::Result::unjudged)
      .def_ro("largest_size", &gc::Result::largest_size);
  using Results = const std::vector<gc::Result>&;
  module.def("terminal_report", [](Results results) { return gc::terminal_report(results); });
  module.def("json_report", [](Results results) { return gc::json_report(results); });
  module.def("junit_report", [](Results results) { return gc::junit_report(results); });
  module.def("html_report", [](Results results) { return gc::html_report(results); });
}

}  // namespace

gc::Example example_from(const std::vector<ExampleArgument>& arguments, const std::vector<std::size_t>& checked) {
  gc::Example example;
  for (const ExampleArgument& argument : arguments) {
    const auto add = [&]<class T>(const T& held) {
      if constexpr (std::is_same_v<T, ConstArray>) {
        example.emplace_back(borrow_array(held).clone());
      } else {
        example.emplace_back(held);
      }
    };
    std::visit(add, argument);
  }
  for (const std::size_t i : checked) std::get<Tensor>(example.at(i).value()).requires_grad(true);
  return example;
}

void bind_checker(nb::module_& module) {
  nb::class_<OwnedOperator>(module, "CallbackOperator")
      .def(
          "__init__",
          [](OwnedOperator* self, const std::string& signature, const std::string& dtype, nb::callable forward,
             std::optional<OwnedOperator> gradient) {
            new (self) OwnedOperator(
                make_callback_operator(signature, dtype_from(dtype), std::move(forward), std::move(gradient)));
          },
          "signature"_a, "dtype"_a, "forward"_a, "gradient"_a = nb::none());
  bind_hints(module);
  bind_options(module);
  bind_findings(module);
  bind_results(module);
  module.def(
      "search",
      [](const OwnedOperator& op, const std::vector<ExampleArgument>& example, const std::vector<std::size_t>& checked,
         const gc::Options& options) {
        return check_callbacks(
            options, [&](const gc::Options& pinned) { return gc::search(op, example_from(example, checked), pinned); });
      },
      "op"_a, "example"_a, "checked"_a, "options"_a);
}

}  // namespace backplane::python
