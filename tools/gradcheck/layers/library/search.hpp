// The library's search, for a caller that must know how far it came if the process dies.
#pragma once

#include "library/subject.hpp"
#include "search/search.hpp"

namespace backplane::gradcheck {

/// Keeps `progress` current. `on_update` gets the result so far whenever a fault is confirmed or explained.
Result watched_search(const Subject& subject, const Options& options, Progress& progress,
                      const std::function<void(const Result&)>& on_update);

}  // namespace backplane::gradcheck
