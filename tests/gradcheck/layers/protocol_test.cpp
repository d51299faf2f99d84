#include "formats/protocol.hpp"

#include "formats/json_report.hpp"
#include "support/expect.hpp"

namespace {

namespace gc = backplane::gradcheck;

gc::OperatorResult result_with_every_member() {
  gc::Fault fault = gc::make_fault(gc::FaultKind::not_finite, "gradient of x", "It is wrong.");
  fault.pattern = gc::Pattern{gc::PatternKind::overflow, "It overflows."};
  fault.details = {"x = 1"};
  fault.order = 2;
  fault.entry = gc::Entry{1, 2, 3, 4, gc::not_a_number, 0.1, gc::infinity, 0.25};
  fault.evidence = {{"output"}, {"x"}, {-gc::infinity}, {0.1}, {0.25}, {0.5}};
  gc::OperatorResult result =
      gc::failed_result({fault, bp::float32, R"({"op":"f","args":{}})", "gradcheck --op f", "gdb"});
  gc::Fault harmless = gc::make_fault(gc::FaultKind::mismatch, "gradient of w", "It is tiny.");
  harmless.is_warning = true;
  result.warnings = {{harmless}};
  result.name = "f";
  result.library = "libf.so";
  result.summary = {gc::Verdict::fail, {"A note."}, 0.125, 2, 5, 6, 7};
  result.counts = {10, 1, 3, 77};
  return result;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_result_reaches_the_json_report_through_the_channel_with_the_documented_members) {
  const std::string line = gc::encode_answer(result_with_every_member());
  const auto received = std::get<gc::OperatorResult>(gc::decode_answer(line).value());
  BOOST_TEST(received.findings.at(0).fault.message == "It is wrong.");
  BOOST_TEST(gc::json_report({received}, 9) ==
             R"({"format": 1, "seed": 9, "operators": [)"
             "\n"
             R"({"name":"f","verdict":"fail","cases":10,"failed":1,"dropped":3,"largest_size":77,"evaluations":7,)"
             R"("kinks":5,"unjudged":6,"order":2,"sensitivity":0.125,"notes":["A note."],)"
             R"("findings":[{"kind":"not_finite","subject":"gradient of x","message":"It is wrong.\nIt overflows.\n)" +
                 gc::what_to_look_for(received.findings.at(0).fault) +
                 R"(","pattern":"overflow","order":2,)"
                 R"("details":["x = 1"],"entry":{"input":1,"input_element":2,"output":3,"output_element":4,)"
                 R"("backward":"nan","numeric":0.1,"error":"inf","step":0.25},"evidence":{"rows":["output"],)"
                 R"("columns":["x"],"backward":["-inf"],"numeric":[0.1],"steps":[0.25],"differences":[0.5]},)"
                 R"("case":{"op":"f","args":{}},"dtype":"float32","again":"gradcheck --op f","debug":"gdb"}],)"
                 R"("warnings":[{"kind":"mismatch","subject":"gradient of w","message":"It is tiny.\n)" +
                 gc::what_to_look_for(received.warnings.at(0).fault) +
                 R"(","pattern":null,"order":1,"warning":true,"details":[],"again":""}],"library":"libf.so"})"
                 "\n]}\n");
}

BOOST_AUTO_TEST_CASE(an_answer_that_a_crash_cut_short_is_ignored) {
  const std::string line = gc::encode_answer(result_with_every_member());
  BOOST_TEST(!gc::decode_answer(line.substr(0, line.size() / 2)));
}
