#include "fuzz/result_shapes.hpp"

#include "fuzz/target.hpp"

namespace backplane::fuzz {
namespace {

Shape reduced_shape(Dims shape, const bp_value& dim, bool keepdim, bool empty_means_all) {
  const bool is_list = dim.kind == BP_KIND_INT_LIST;
  const Dims dims = is_list ? Dims(dim.as.integers, dim.count) : Dims(&dim.as.integer, dim.kind == BP_KIND_INT ? 1 : 0);
  Shape result;
  for (int64_t each = 0; each < shape.rank(); ++each) {
    const bool is_listed = std::ranges::count(dims, each) + std::ranges::count(dims, each - shape.rank()) > 0;
    const bool is_reduced = is_listed || (dims.empty() && (empty_means_all || !is_list));
    if (!is_reduced || keepdim) result.push_back(is_reduced ? 1 : shape[each]);
  }
  return result;
}

}  // namespace

std::optional<Shape> shape_by_rule(const Operator& op, const std::vector<bp_value>& args) {
  const auto shape_of = [](const bp_value& value) {
    return value.kind == BP_KIND_TENSOR ? Dims(value.as.tensor->shape, value.as.tensor->rank) : Dims();
  };
  if (op.parameters().back()->name == std::string_view("keepdim")) {
    const bool keepdim = args.back().kind == BP_KIND_BOOL && args.back().as.integer != 0;
    return reduced_shape(shape_of(args[0]), args[op.position_of("dim")], keepdim,
                         op.name() != "any" && op.name() != "all");
  }
  if (!mentions(op.info().library, "backplane_elementwise")) return std::nullopt;
  Shape shape;
  for (const bp_value& arg : args) shape = broadcast_shapes(shape, shape_of(arg));
  return shape;
}

}  // namespace backplane::fuzz
