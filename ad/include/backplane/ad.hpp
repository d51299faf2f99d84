// Derivatives of scalar code: number types that stand in for double, and drivers. Include this before the code that is
// differentiated. It needs no library. docs/scalar-code.md is the guide.
#pragma once

#include <backplane/ad/drivers.hpp>
#include <backplane/ad/dual.hpp>
#include <backplane/ad/math.hpp>
#include <backplane/ad/real.hpp>
#include <backplane/ad/tape.hpp>
