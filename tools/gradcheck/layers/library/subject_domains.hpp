// Where a subject is searched: what its hints say, and for the rest what its example and the options do.
#pragma once

#include "library/subject.hpp"

namespace backplane::gradcheck {

/// The first is that around the subject's example, if it has one. None at all leaves everything to inference.
std::vector<Domain> domains_for(const Subject& subject, const Options& options);

}  // namespace backplane::gradcheck
