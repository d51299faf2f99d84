// Files of reference cases, read and run as gradcheck does.
#include "formats/expected.hpp"
#include "fuzz/bounded_memory.hpp"
#include "fuzz/target.hpp"
#include "inputs/files.hpp"
#include "support/scratch.hpp"

namespace backplane::fuzz {
namespace {

bool run_case(const gradcheck::ReferenceCase& reference) {
  std::optional<gradcheck::Call> call;
  if (refusal_of([&] { call = gradcheck::call_from_case(Operator(reference.op), reference.line); })) return false;
  // A failure is reported as a case, which must stand for the same call.
  const std::string line = case_from_call(*call);
  const gradcheck::Call again = gradcheck::call_from_case(call->op, line);
  expect(case_from_call(again) == line, "it changes when it is written as ", line);
  return reference.has_expected_results() && !refusal_of([&] { check_expected_results(*call, reference); });
}

bool run_case_file(std::string_view input) {
  static const Scratch folder;
  const BoundedMemory memory;
  const std::string file = folder.write("cases.jsonl", std::string(input));
  std::vector<gradcheck::ReferenceCase> cases;
  if (const std::optional<std::string> refusal = refusal_of([&] { cases = gradcheck::read_case_files({file}); })) {
    expect(refusal->starts_with(file + ':'), "no place is given: ", *refusal);
    return false;
  }
  bool any_ran = false;
  for (const gradcheck::ReferenceCase& reference : cases) {
    try {
      any_ran |= run_case(reference);
    } catch (const gradcheck::BeyondLimits& limit) {
      expect(mentions(limit.reason, "dims"), "a case is skipped because ", limit.reason);
    }
  }
  return any_ran;
}

std::vector<std::string> case_seeds() {
  const std::string reals = R"({"dtype":"float64","shape":[2],"data":[0.5,"-inf"]})";
  const std::string integers = R"({"dtype":"int64","shape":[1,1],"data":[0]})";
  const std::string mask = R"({"dtype":"bool","shape":[],"data":[true]})";
  const std::string nested = R"({"dtype":"torch.float64","shape":[2,1],"data":[[NaN],[-Infinity]]})";
  return {message("[\n ", R"({"op":"abs","args":{"x":)", nested, R"(},"outputs":[)", nested, "]},\n ",
                  R"({"op":"abs","args":{}}])"),
          message(R"({"op":"neg","note":"é","args":{"x":)", reals, R"(},"outputs":[)", reals, R"(],"grad_outputs":[)",
                  reals, R"(],"grads":{"x":)", reals, R"(},"rtol":1e-3,"atol":0})"),
          message(R"({"op":"cat","args":{"tensors":[)", reals, R"(],"dim":0},"grad_outputs":[)", reals,
                  R"(],"grads":{"tensors":[)", reals, "]}}"),
          message(R"({"op":"sum","args":{"x":)", integers, R"(,"dim":[0,-1],"keepdim":true},"outputs":[)", integers,
                  "]}\r\n\n", R"({"op":"cast","args":{"x":)", mask, R"(,"dtype":"half"},"error":true})"),
          message(R"({"op":"clamp","args":{"x":{"dtype":"float32","shape":[0,3],"data":[]},"min":null,"max":"nan"},)",
                  R"("error":true})")};
}

}  // namespace

const Target reference_cases{"reference_cases", run_case_file, case_seeds};

}  // namespace backplane::fuzz
