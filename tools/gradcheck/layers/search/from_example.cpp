#include "search/from_example.hpp"

#include <algorithm>

#include "search/example_sizes.hpp"
#include "search/example_values.hpp"

namespace backplane::gradcheck {

void infer_from_example(Domain& domain, const Domain& hinted, const Call& example, const FromExample& wanted,
                        std::optional<Domain>& around_example) {
  if ((!wanted.values && !wanted.sizes) || domain.generator) return;
  const ExampleTrials trials(domain, example);
  if (!trials.fits_domain()) return;
  std::vector<std::string> assumed(trials.tensors().size());

  for (std::size_t i = 0; i < assumed.size() && wanted.values; ++i) {
    TensorHint& hint = trials.hint_in(domain, i);
    const std::optional<TensorHint> found = hint.has_open_range() ? infer_values(trials, i) : std::nullopt;
    if (!found) continue;
    const auto adopt = [&](TensorHint& target) {
      target.range = found->range;
      target.structure = found->structure;
    };
    adopt(hint);
    if (around_example && trials.example_keeps(i, *found)) adopt(trials.hint_in(*around_example, i));
    if (std::isfinite(found->range->low) || std::isfinite(found->range->high))
      assumed[i] = message(" in (", found->range->low, ", ", found->range->high, ')');
    if (found->structure != Structure::none)
      assumed[i] += message(" of the kind ", structure_names.at(static_cast<std::size_t>(found->structure)));
  }

  for (const std::size_t i : wanted.sizes ? infer_sizes(domain, hinted, trials, wanted) : std::vector<std::size_t>())
    assumed[i].insert(0, message(" of shape \"", trials.hint_in(domain, i).shape->text(), '"'));

  std::string note;
  for (std::size_t i = 0; i < assumed.size(); ++i) {
    if (!assumed[i].empty()) note += message(note.empty() ? "Assumed " : ", ", trials.tensors()[i].name, assumed[i]);
  }
  if (!note.empty()) domain.notes.push_back(note + '.');
  if (wanted.sizes && dims_of(domain).empty())
    domain.notes.emplace_back("Only the example's sizes were checked. A hint with a shape can give others.");
}

}  // namespace backplane::gradcheck
