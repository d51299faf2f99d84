#include "operators/callback.hpp"

#include <backplane/api.hpp>

#include "floating_point_mode.hpp"
#include "small_vector.hpp"

namespace backplane::core {

[[gnu::noinline]] void run_with_contract_checks(bp_forward_fn callback, void* user, const bp_call& call,
                                                std::span<TensorRef> results, const char* noun) {
  // A few results too many land in these, and not in the caller's stack.
  constexpr std::size_t spare = 3;
  SmallVector<TensorRef> places;
  while (places.size() < results.size() + spare) places.push_back(nullptr);

  const FloatingPointMode mode = FloatingPointMode::current();
  bool changed_mode = false;
  run_callback([&] {
    bp_status status = BP_FAILED;
    detail::guarded([&] { status = callback(user, &call, as_handles(places.data())); });
    changed_mode = mode.impose();
    return status;
  });
  require_contract(!changed_mode, "it leaves the floating-point mode changed (rounding, traps or flush-to-zero)");
  for (std::size_t i = results.size(); i < places.size(); ++i)
    require_contract(!places[i], "it stores ", noun, ' ', i, ", but has places for only ", results.size());
  std::move(places.begin(), places.begin() + results.size(), results.begin());
}

}  // namespace backplane::core
