#include "probe/contract_checks.hpp"

#include <backplane/api.hpp>
#include <mutex>

namespace backplane::gradcheck {
namespace {

std::mutex scopes_mutex;
int open_scopes = 0;
int64_t option_before_scopes = 0;

}  // namespace

AllCallsChecked::AllCallsChecked() {
  const std::scoped_lock lock(scopes_mutex);
  if (open_scopes++ > 0) return;
  option_before_scopes = api().option(BP_OPTION_CHECK_ALL_CALLS);
  api().set_option(BP_OPTION_CHECK_ALL_CALLS, 1);
}

AllCallsChecked::~AllCallsChecked() {
  const std::scoped_lock lock(scopes_mutex);
  if (--open_scopes == 0) api().set_option(BP_OPTION_CHECK_ALL_CALLS, option_before_scopes);
}

}  // namespace backplane::gradcheck
