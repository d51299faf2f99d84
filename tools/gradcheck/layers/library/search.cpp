// The whole search, in the caller's process.
#include "library/search.hpp"

#include <algorithm>

#include "formats/findings.hpp"
#include "library/closures.hpp"
#include "library/results.hpp"
#include "library/scope.hpp"
#include "library/subject_domains.hpp"

namespace backplane::gradcheck {
namespace {

/// Copies, which are outside guarded memory once the search is over.
std::vector<Tensor> inputs_of(Call call) {
  std::vector<Tensor> inputs;
  for (const TensorSlot& slot : tensors_of(call)) inputs.push_back(slot.tensor->clone());
  return inputs;
}

class LibrarySearch {
 public:
  LibrarySearch(const Subject& subject, const Options& options) : subject_(subject), options_(options) {}
  LibrarySearch(const Subject& subject, const Options& options, Progress& progress,
                std::function<void(const Result&)> on_update)
      : subject_(subject), options_(options), progress_(progress), on_update_(std::move(on_update)) {}

  Result run() {
    require(options_.budget >= 0, "gradcheck: the budget is ", options_.budget, ", but cannot be negative");
    const SearchOptions settings{options_.seed, options_.effort, options_.budget, traits_from(options_)};
    CheckScope(options_, [this] { report_progress(); }).run(result_, [&] {
      const std::vector<Domain> domains = domains_for(subject_, options_);
      keep(Search(subject_.op, domains, settings).run(progress_, [this](const SearchResult& so_far) {
        report_findings(so_far);
        if (on_update_) on_update_(result());
      }));
      if (options_.on_progress) options_.on_progress(1);
    });
    return result();
  }

 private:
  Result result() {
    result_.name = report_name(subject_.op);
    result_.counts = progress_.counts;
    return to_result(result_, options_,
                     [this](const OperatorFinding& finding) { return inputs_of(calls_.at(finding.saved_case)); });
  }

  void report_progress() {
    if (std::exchange(reported_case_, progress_.case_index) != progress_.case_index && options_.on_progress)
      options_.on_progress(progress_.fraction_done);
  }

  void keep(const SearchResult& so_far) {
    result_ = to_operator_result(so_far);
    for (std::size_t i = 0; i < so_far.failures.size(); ++i)
      calls_.emplace(result_.findings[i].saved_case, so_far.failures[i].call);
    for (std::size_t i = 0; i < so_far.warnings.size(); ++i)
      calls_.emplace(result_.warnings[i].saved_case, so_far.warnings[i].call);
  }

  /// An update either adds a finding or explains one, and may reorder them.
  void report_findings(const SearchResult& so_far) {
    const std::vector<OperatorFinding> earlier = result_.findings;
    keep(so_far);
    for (const OperatorFinding& finding : result_.findings) {
      const auto is_same = [&](const OperatorFinding& other) {
        return other.fault.message == finding.fault.message && other.fault.details == finding.fault.details;
      };
      if (options_.on_finding && std::ranges::none_of(earlier, is_same))
        options_.on_finding(to_finding(finding, inputs_of(calls_.at(finding.saved_case))),
                            result_.findings.size() == earlier.size());
    }
  }

  const Subject& subject_;
  const Options& options_;
  Progress own_progress_;
  Progress& progress_ = own_progress_;
  std::function<void(const Result&)> on_update_;
  int64_t reported_case_ = -1;
  OperatorResult result_;
  /// The failing calls, by their saved cases.
  std::map<std::string, Call> calls_;
};

}  // namespace

Result watched_search(const Subject& subject, const Options& options, Progress& progress,
                      const std::function<void(const Result&)>& on_update) {
  return LibrarySearch(subject, options, progress, on_update).run();
}

Result search(Operator op, const Example& example, const Options& options) {
  return LibrarySearch(subject_from(op, example), options).run();
}

Result detail::search_tensors(const TensorFunction& function, const std::vector<Tensor>& example,
                              const Options& options) {
  return LibrarySearch(subject_from(function, example, options), options).run();
}

Result detail::search_tensors(const SingleFunction& function, const std::vector<Tensor>& example,
                              const Options& options) {
  return search_tensors(
      TensorFunction([&](const std::vector<Tensor>& arguments) { return std::vector{function(arguments)}; }), example,
      options);
}

Result search(const std::function<double(std::span<const double>)>& value,
              const std::function<void(std::span<const double>, std::span<double>)>& gradient,
              std::span<const double> example, const Options& options) {
  const VjpFunction function = as_vjp(value, gradient);
  return LibrarySearch(subject_from_pair(function, example, options), options).run();
}

Result search(const VjpFunction& function, const std::vector<std::vector<double>>& example, const Options& options) {
  return LibrarySearch(subject_from(function, example, options), options).run();
}

Result search(const JacobianFunction& function, const std::vector<std::vector<double>>& example,
              const Options& options) {
  return LibrarySearch(subject_from(function, example, options), options).run();
}

}  // namespace backplane::gradcheck
