#include "search/schedule.hpp"

#include "support/expect.hpp"

namespace gc = backplane::gradcheck;

BOOST_AUTO_TEST_CASE(every_setting_and_every_dim_of_one_gets_second_order_however_many_hints_there_are) {
  constexpr std::size_t settings = 7;
  gc::Domain domain;
  domain.args.resize(2);
  domain.args[0].tensors.emplace_back().shape = gc::ShapePattern::parse("m n");
  domain.args[1].settings.assign(settings, {1.0});
  for (const std::size_t hints : {1, 12, 40}) {
    const std::vector<gc::Domain> domains(hints, domain);
    bp::Generator random(1);
    std::set<std::pair<const gc::Domain*, std::size_t>> variants;
    std::set<std::pair<const gc::Domain*, std::size_t>> unit_dims;
    for (const gc::ScheduledCase& each : gc::schedule(domains, {}, bp::float64, gc::Effort::normal, random)) {
      const gc::CaseSpec& spec = each.spec;
      if (!each.second_order) continue;
      if (spec.size_mode == gc::SizeMode::distinct) variants.emplace(spec.domain, spec.variant);
      if (spec.size_mode == gc::SizeMode::one_dim && spec.size == 1) unit_dims.emplace(spec.domain, spec.dim);
    }
    BOOST_TEST(variants.size() == hints * settings);
    BOOST_TEST(unit_dims.size() == hints * 2);
  }
}
