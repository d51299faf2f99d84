#include <backplane/dlpack.hpp>
#include <cstring>

#include "support/counted_memory.hpp"
#include "support/expect.hpp"
#include "support/layouts.hpp"
#include "support/scratch.hpp"

namespace {

/// Another library's 2 by 3 tensor.
template <class Managed = DLManagedTensor>
struct Producer {
  Producer() {
    managed.dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
  }

  std::array<float, 6> values{1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape{2, 3};
  Managed managed{};
  int deletions = 0;
};

void check_refused(const std::function<void(DLTensor&)>& spoil, std::string_view cause) {
  Producer producer;
  spoil(producer.managed.dl_tensor);
  CHECK_FAILS(bp::from_dlpack(&producer.managed), cause);
  BOOST_TEST(producer.deletions == 1);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(dlpack)

BOOST_AUTO_TEST_CASE(complex_elements_cross_both_ways) {
  Producer producer;
  producer.shape = {1, 3};
  producer.managed.dl_tensor.dtype = {kDLComplex, 64, 1};
  const bp::Tensor z = bp::from_dlpack(&producer.managed);
  BOOST_TEST(is_close(bp::imag(z), {{2, 4, 6}}));
  BOOST_TEST(is_close(bp::from_dlpack(bp::to_dlpack(z.T())), z.T()));
}

BOOST_AUTO_TEST_CASE(an_import_is_deleted_once_when_its_last_graph_has_gone) {
  Producer producer;
  const bp::Tensor w = bp::ones({3}).requires_grad(true);
  bp::Tensor loss = bp::sum(bp::from_dlpack(&producer.managed) * w);
  loss.backward({.retain_graph = true});
  BOOST_TEST(is_close(w.grad(), {5, 7, 9}));
  BOOST_TEST(producer.deletions == 0);
  loss = {};
  BOOST_TEST(producer.deletions == 1);
}

BOOST_AUTO_TEST_CASE(an_import_honours_strides_and_the_byte_offset) {
  Producer producer;
  std::array<int64_t, 2> strides{1, -2};
  producer.managed.dl_tensor.strides = strides.data();
  producer.managed.dl_tensor.byte_offset = 4 * sizeof(float);
  const bp::Tensor x = bp::from_dlpack(producer.managed.dl_tensor);
  BOOST_TEST(is_close(x, {{5, 3, 1}, {6, 4, 2}}));
  x[0].copy_from(bp::scalar(0));
  BOOST_TEST(producer.values[4] == 0);
}

BOOST_AUTO_TEST_CASE(a_scalar_needs_no_shape_an_empty_tensor_no_data_and_neither_a_deleter) {
  Producer producer;
  DLTensor& foreign = producer.managed.dl_tensor;
  producer.managed.deleter = nullptr;
  producer.shape[0] = 0;
  foreign.byte_offset = 1;
  BOOST_TEST(is_close(bp::from_dlpack(&producer.managed), bp::zeros({0, 3})));
  foreign = {producer.values.data(), {kDLCUDAHost, 0}, 0, foreign.dtype, nullptr, nullptr, 0};
  BOOST_TEST(is_close(bp::from_dlpack(&producer.managed), bp::scalar(1.0F)));
}

BOOST_AUTO_TEST_CASE(a_refused_import_names_its_cause_and_is_deleted_once) {
  check_refused([](DLTensor& x) { x.device = {kDLCUDA, 1}; }, "on CUDA device 1");
  check_refused([](DLTensor& x) { x.device = {kDLROCM, 0}; }, "on ROCm device 0");
  check_refused([](DLTensor& x) { std::memset(&x.device.device_type, 1, sizeof(DLDeviceType)); }, "unknown kind");
  check_refused([](DLTensor& x) { x.dtype = {kDLBfloat, 16, 1}; }, "is bfloat16");
  check_refused([](DLTensor& x) { x.dtype = {kDLInt, 32, 1}; }, "is int32");
  check_refused([](DLTensor& x) { x.dtype = {99, 8, 1}; }, "code 99");
  check_refused([](DLTensor& x) { x.dtype.lanes = 4; }, "float32 in 4 lanes");
  check_refused([](DLTensor& x) { x.byte_offset = 2; }, "not aligned");
  check_refused([](DLTensor& x) { x.data = nullptr; }, "the data is null");
  check_refused([](DLTensor& x) { x.shape = nullptr; }, "the shape is null");
  check_refused([](DLTensor& x) { x.shape[0] = -1; }, "negative");
  check_refused([](DLTensor& x) { x.shape[0] = INT64_MAX; }, "too large");
  check_refused([](DLTensor& x) { x.ndim = -1; }, "not -1");
  check_refused([](DLTensor& x) { x.ndim = 33; }, "not 33");
  CHECK_FAILS(bp::from_dlpack(static_cast<DLManagedTensor*>(nullptr)), "null");
}

BOOST_AUTO_TEST_CASE(an_export_keeps_the_elements_alive_and_not_the_graph) {
  const CountedMemory memory;
  DLManagedTensor* const managed = bp::to_dlpack((leaf({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}) * leaf({2.0})).T());
  const DLTensor& x = managed->dl_tensor;
  BOOST_TEST(memory.live_bytes() == 6 * 8);
  BOOST_TEST((x.device.device_type == kDLCPU && x.dtype.code == kDLFloat && x.dtype.bits == 64 && x.dtype.lanes == 1));
  BOOST_TEST((bp::Dims(x.shape, x.ndim) == bp::Dims{3, 2}));
  BOOST_TEST(static_cast<double*>(x.data)[2 * x.strides[0] + x.strides[1]] == 12);
  managed->deleter(managed);
  BOOST_TEST(memory.live_bytes() == 0);
}

BOOST_AUTO_TEST_CASE(every_dtype_and_layout_comes_back_over_the_same_memory) {
  for (const bp::DType dtype : {bp::boolean, bp::int64, bp::float32, bp::float64}) {
    for (const bp::Tensor& x : in_every_layout(whole_numbers({2, 3, 4}, 3, dtype))) {
      const bp::Tensor back = bp::from_dlpack(bp::to_dlpack(x));
      BOOST_TEST(is_close(back, x, 0));
      BOOST_TEST(back.raw_data() == x.raw_data());
    }
  }
}

BOOST_AUTO_TEST_CASE(const_memory_is_not_exported_as_writable) {
  const double constant = 1;
  CHECK_FAILS(bp::to_dlpack(bp::wrap(&constant, {})), "read-only");
  CHECK_FAILS(bp::to_dlpack(bp::Tensor()), "undefined");
}

BOOST_AUTO_TEST_CASE(an_import_that_is_declared_read_only_is_not_trained) {
  Producer producer;
  const bp::Tensor managed = bp::from_dlpack(&producer.managed, bp::DLPackAccess::read_only);
  const bp::Tensor borrowed = bp::from_dlpack(producer.managed.dl_tensor, {}, bp::DLPackAccess::read_only);
  for (const bp::Tensor& x : {managed, borrowed}) {
    bp::sum(x.requires_grad(true) * x).backward();
    BOOST_TEST(is_close(x.grad(), {{2, 4, 6}, {8, 10, 12}}));
    CHECK_FAILS(bp::Sgd({x}), "immutable", "clone()");
  }
}

BOOST_AUTO_TEST_CASE(an_export_of_jax_is_read_only_unless_declared_writable) {
  const Scratch scratch;
  const auto producer_in = [&](const std::string& folder, Producer<>& producer) {
    const std::string file = scratch.write(folder + "/_core.so", read_file(test_plugin("dlpack_deleter")));
    void* const library = dlopen(file.c_str(), RTLD_NOW);
    BOOST_TEST_REQUIRE(library != nullptr);
    producer.managed.deleter = reinterpret_cast<void (*)(DLManagedTensor*)>(dlsym(library, "delete_nothing"));
    return &producer.managed;
  };
  Producer producer;
  CHECK_FAILS(bp::Sgd({bp::from_dlpack(producer_in("jaxlib", producer))}), "immutable");
  bp::from_dlpack(&producer.managed, bp::DLPackAccess::writable).copy_from(bp::scalar(7));
  BOOST_TEST(producer.values[0] == 7);
  bp::from_dlpack(producer_in("torch", producer)).copy_from(bp::scalar(8));
  BOOST_TEST(producer.values[0] == 8);
}

BOOST_AUTO_TEST_CASE(negative_strides_are_copied_on_request_and_all_else_is_shared) {
  for (const bp::Tensor& x : in_every_layout(whole_numbers({2, 3}, 9, bp::float32))) {
    const bp::Tensor back = bp::from_dlpack(bp::to_dlpack(x, bp::NegativeStrides::copy));
    BOOST_TEST(is_close(back, x, 0));
    BOOST_TEST((back.stride(0) > 0 && back.stride(1) > 0));
    BOOST_TEST((back.raw_data() == x.raw_data()) == (x.stride(0) > 0));
  }
  DLManagedTensor* const row = bp::to_dlpack(bp::ones({1, 3}).as_strided({1, 3}, {-3, 1}));
  BOOST_TEST(row->dl_tensor.strides[0] >= 0);
  row->deleter(row);
}

#ifdef DLPACK_MAJOR_VERSION

BOOST_AUTO_TEST_CASE(the_versioned_struct_carries_read_only_both_ways) {
  const double constant = 1;
  CHECK_FAILS(bp::from_dlpack(bp::to_dlpack_versioned(bp::wrap(&constant, {}))).raw_mutable_data(), "const memory");
  const bp::Tensor x = bp::zeros({2});
  bp::from_dlpack(bp::to_dlpack_versioned(x)).copy_from(bp::scalar(3));
  BOOST_TEST(is_close(x, {3, 3}));
  static_assert(bp::detail::dlpack_bool == kDLBool);
}

BOOST_AUTO_TEST_CASE(another_major_version_is_refused_and_deleted) {
  Producer<DLManagedTensorVersioned> producer;
  producer.managed.version = {DLPACK_MAJOR_VERSION + 1, 0};
  CHECK_FAILS(bp::from_dlpack(&producer.managed), "was built with DLPack");
  BOOST_TEST(producer.deletions == 1);
}

#endif

BOOST_AUTO_TEST_SUITE_END()
