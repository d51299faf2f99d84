// What a suspect entry must survive before it is an accusation.
#pragma once

#include "method/entry.hpp"

namespace backplane::gradcheck {

/// Values that operators treat apart: 0, ±1 and other short binary fractions, and any value that occurs twice.
std::vector<bool> exact_coordinates(const Vector& x);

/// Moves each coordinate that is not `kept` by up to `share` of its distance from 0, or from ±1 if that is less, so
/// that it stays in a region that closely surrounds one of these.
Vector jiggled(const Probe& probe, const Vector& x, double share, Generator& random,
               const std::vector<bool>& kept = {});

/// How much each element of the gradient moves when the inputs and the upstream gradient move by a few roundings.
/// No backward can be expected to be more accurate than that.
Vector gradient_noise(Probe& probe, const Vector& x, const Vector& upstream, Generator& random,
                      const std::vector<bool>& kept = {});

/// Whether the backward's own noise could not explain a suspect entry.
bool exceeds_noise(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate,
                   const Judgement& judgement, Generator& random, const std::vector<bool>& kept = {});

/// Whether the entry is wrong in the same way at fresh points nearby.
bool is_wrong_nearby(Probe& probe, std::size_t output, std::size_t coordinate, const Judgement& judgement,
                     Generator& random);

/// Throws the finding for an entry.
[[noreturn]] void accuse(const Probe& probe, const char* kind, std::size_t output, std::size_t coordinate,
                         const Judgement& judgement, const std::string& text = "");

}  // namespace backplane::gradcheck
