#include "fourier/kernels/plan.hpp"

#include <backplane/kernels/pack.hpp>

#include "fourier/kernels/plan_cache.hpp"
#include "fourier/kernels/pocketfft.hpp"

namespace backplane::kernels {
namespace {

namespace pocket = pocketfft::detail;

/// A prime factor p costs p steps for each element, so beyond this Bluestein's algorithm is quicker. pocketfft's own
/// choice allows factors up to √n, and a length such as 1009² then takes O(n^1.5).
constexpr std::size_t largest_direct_factor = 127;

template <class T, class Algorithm, bool IsReal>
class PocketPlan final : public FourierPlan<T> {
 public:
  explicit PocketPlan(std::size_t length) : algorithm_(length) {}

  void run(T* data, int64_t lanes, T scale, bool is_forward) override {
    if constexpr (simd::Pack<T>::lanes > 1) {
      using Vector [[gnu::vector_size(sizeof(simd::Pack<T>))]] = T;
      if (lanes > 1) return run_on(reinterpret_cast<Vector*>(data), scale, is_forward);
    }
    run_on(data, scale, is_forward);
  }

 private:
  template <class Number>
  void run_on(Number* data, T scale, bool is_forward) {
    if constexpr (!IsReal) {
      algorithm_.exec(reinterpret_cast<pocket::cmplx<Number>*>(data), scale, is_forward);
    } else if constexpr (std::is_same_v<Algorithm, pocket::fftblue<T>>) {
      algorithm_.exec_r(data, scale, is_forward);
    } else {
      algorithm_.exec(data, scale, is_forward);
    }
  }

  Algorithm algorithm_;
};

template <class T, class MixedRadix, bool IsReal>
CachedPlan make_plan(std::size_t length) {
  const auto sized = [&](std::shared_ptr<FourierPlan<T>> plan, std::size_t numbers_per_element) {
    return CachedPlan{std::move(plan), numbers_per_element * length * sizeof(T)};
  };
  if (pocket::util::largest_prime_factor(length) > largest_direct_factor) {
    return sized(std::make_shared<PocketPlan<T, pocket::fftblue<T>, IsReal>>(length), 9);
  }
  return sized(std::make_shared<PocketPlan<T, MixedRadix, IsReal>>(length), IsReal ? 1 : 2);
}

}  // namespace

template <class T>
std::shared_ptr<FourierPlan<T>> FourierPlan<T>::of(int64_t length, bool is_real) {
  const MakePlan make = is_real ? make_plan<T, pocket::rfftp<T>, true> : make_plan<T, pocket::cfftp<T>, false>;
  return std::static_pointer_cast<FourierPlan>(cached_plan(make, static_cast<std::size_t>(length)));
}

template class FourierPlan<float>;
template class FourierPlan<double>;

}  // namespace backplane::kernels
