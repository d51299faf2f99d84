#include <cstring>

#include "support/expect.hpp"
#include "support/scratch.hpp"

BOOST_FIXTURE_TEST_SUITE(extensions, Scratch)

namespace {

int answer_in(const void* table) { return table != nullptr ? *static_cast<const int*>(table) : 0; }

}  // namespace

BOOST_AUTO_TEST_CASE(an_extension_of_the_process_appears_with_its_load_and_only_an_override_replaces_it) {
  const auto entry = [](const std::string& name) { return "[[plugin]]\nlibrary = '" + test_plugin(name) + "'\n"; };
  CHECK_FAILS(bp::load(write("ops.toml", entry("provider_1") + entry("provider_2"))), "answer/1", "override = true");
  BOOST_TEST(bp::host_extension("answer/1") == nullptr);

  bp::load(test_plugin("provider_1"));
  CHECK_FAILS(bp::load(test_plugin("provider_2")), "answer/1", "override = true");
  BOOST_TEST(answer_in(bp::host_extension("answer/1")) == 1);
  BOOST_TEST(bp::host_extension("answer/2") == nullptr);

  bp::load(write("ops.toml", entry("provider_2") + "override = true"));
  BOOST_TEST(answer_in(bp::host_extension("answer/1")) == 2);
  BOOST_TEST(answer_in(bp::Operator("extended_1").extension("answer/1")) == 1);
  BOOST_TEST(bp::Operator("extended_1").extension("answer/2") == nullptr);
  BOOST_TEST(bp::Operator("exp").extension("answer/1") == nullptr);
}

BOOST_AUTO_TEST_CASE(the_padding_of_an_old_definition_and_what_follows_it_are_never_read) {
  bp_operator_def def;
  std::memset(&def, 0xFF, sizeof def);
  std::memset(&def, 0, offsetof(bp_operator_def, dtypes) + sizeof def.dtypes);
  def.struct_size = 64;  // as at level 1, where the last four bytes are padding
  def.signature = "old(Tensor x) -> const Tensor";
  def.forward = [](void* /*user*/, const bp_call* call, bp_tensor** outputs) -> bp_status {
    outputs[0] = bp::api().detach(call->args[0].as.tensor);
    return BP_OK;
  };
  const bp::OwnedOperator op(bp::api().create_operator(&def, nullptr));
  BOOST_REQUIRE(op.handle() != nullptr);
  BOOST_TEST(op.extension("answer/1") == nullptr);
  BOOST_TEST(op(bp::tensor({true})).dtype() == bp::float32);
}

BOOST_AUTO_TEST_SUITE_END()
