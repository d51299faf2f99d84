// SIMD operators from a formula or two. Build with backplane_add_plugin(NAME source... KERNELS).
//
// What stays stable are the bases Unary, Binary and Reduction with the members that they ask of an operator, and the
// operators and functions on packs that docs/plugins.md lists. The namespace backplane::kernels is the machinery
// behind them, and may change.
#pragma once

#include <backplane/kernels/elementwise.hpp>
#include <backplane/kernels/reduction.hpp>
