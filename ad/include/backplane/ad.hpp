// Derivatives of scalar code: number types that stand in for double, and drivers. Include this before the code that is
// differentiated. Only what touches tensors needs a library. docs/scalar-code.md is the guide.
#pragma once

#include <backplane/ad/call.hpp>
#include <backplane/ad/checkpoint.hpp>
#include <backplane/ad/drivers.hpp>
#include <backplane/ad/dual.hpp>
#include <backplane/ad/math.hpp>
#include <backplane/ad/odeint.hpp>
#include <backplane/ad/operators.hpp>
#include <backplane/ad/real.hpp>
#include <backplane/ad/sparse.hpp>
#include <backplane/ad/standard_library.hpp>
#include <backplane/ad/tape.hpp>
