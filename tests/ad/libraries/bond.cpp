// A class template that is instantiated here for programs_test.cpp, which sees only its declaration.
#include <backplane/ad.hpp>

#include "programs.hpp"

namespace programs {

template <class Real>
Bond<Real>::Bond(Real coupon, int years, Frequency frequency)
    : coupon_(coupon), payments_(years * frequency), frequency_(frequency) {}

template <class Real>
Real Bond<Real>::price(const Real& rate) const {
  Real sum = face * std::pow(1 + rate / frequency_, -payments_);
  for (int i = 1; i <= payments_; i++) sum += face * coupon_ / frequency_ / std::pow(1 + rate / frequency_, i);
  return sum;
}

template <class Real>
Real Bond<Real>::yield(Real quote) const {
  Real rate = coupon_;
  Real step;
  do {
    step = (price(rate) - quote) * 2e-6 / (price(rate + 1e-6) - price(rate - 1e-6));
    rate -= step;
  } while (std::abs(step) > 8 * std::numeric_limits<Real>::epsilon());
  return rate;
}

template class Bond<double>;
template class Bond<backplane::ad::Real>;
template class Bond<backplane::ad::Dual<>>;

}  // namespace programs
