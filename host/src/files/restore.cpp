#include <backplane/autograd.hpp>
#include <backplane/safetensors.hpp>
#include <cmath>
#include <cstring>
#include <set>

#include "checkpoint.hpp"
#include "checks.hpp"
#include "messages.hpp"
#include "spelling/suggest.hpp"
#include "ties.hpp"

namespace backplane {
namespace {

using files::SavedTensor;
using files::SavedTensors;

/// `"a"`, or `"a" and 2 more`.
std::string first_and_count(std::string_view first, std::size_t count) {
  return files::in_quotes(first) + (count > 1 ? message(" and ", count - 1, " more") : "");
}

std::string advice_on_missing(const std::string& name, const std::string& prefix, const SavedTensors& saved,
                              const std::vector<std::string_view>& unused) {
  if (const auto tie = saved.metadata.find(name); tie != saved.metadata.end() && saved.by_name.contains(tie->second))
    return "; it was saved as tied to " + files::in_quotes(tie->second) + ", so tie their targets too";
  const std::string_view own_name = std::string_view(name).substr(prefix.size());
  for (const std::string_view other : unused) {
    if (!other.ends_with(message('.', own_name))) continue;
    return "; did you mean to give the prefix " + files::in_quotes(other.substr(0, other.size() - own_name.size())) +
           '?';
  }
  return internal::suggestion(name, unused);
}

/// A BatchNorm's `num_batches_tracked`. No result depends on it, and older states and other libraries' lack it.
bool is_batch_count(const SavedTensors& saved, std::string_view name) {
  constexpr std::string_view count = "num_batches_tracked";
  return name.ends_with(count) &&
         saved.by_name.contains(message(name.substr(0, name.size() - count.size()), "running_mean"));
}

/// The names that the targets need and that were not saved. Python's libraries save tied tensors under one name.
std::vector<std::string> missing_names(const SavedTensors& saved, const NamedTensors& targets,
                                       const std::string& prefix) {
  std::vector<Tensor> tensors;
  NamedTensors unsaved;
  for (const auto& [own_name, tensor] : targets) {
    std::string name = prefix + own_name;
    if (saved.by_name.contains(name)) {
      tensors.push_back(tensor);
    } else if (!is_batch_count(saved, name)) {
      unsaved.push_back({std::move(name), tensor});
    }
  }
  if (unsaved.empty()) return {};
  const std::size_t restored = tensors.size();
  for (const NamedTensor& target : unsaved) tensors.push_back(target.tensor);
  const std::vector<std::size_t> holders = files::find_holders(tensors, restored);
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < unsaved.size(); ++i) {
    if (holders[restored + i] >= restored) missing.push_back(unsaved[i].name);
  }
  return missing;
}

void require_matching_names(const SavedTensors& saved, const NamedTensors& targets, const RestoreOptions& options) {
  std::set<std::string, std::less<>> wanted;
  for (const NamedTensor& target : targets) {
    if (!wanted.insert(options.prefix + target.name).second)
      fail("two targets are named ", files::in_quotes(target.name));
  }
  std::vector<std::string_view> unused;
  for (const auto& [name, tensor] : saved.by_name) {
    if (!wanted.contains(name)) unused.push_back(name);
  }
  const std::vector<std::string> missing = missing_names(saved, targets, options.prefix);
  if (!missing.empty() && (!options.allow_missing || unused.size() == saved.by_name.size())) {
    fail("missing tensor ", first_and_count(missing[0], missing.size()),
         options.allow_missing ? ", so nothing would be restored" : "",
         advice_on_missing(missing[0], options.prefix, saved, unused));
  }
  std::erase_if(unused, [&](std::string_view name) { return !name.starts_with(options.prefix); });
  if (!unused.empty() && !options.allow_extra) {
    fail("extra tensor ", first_and_count(unused[0], unused.size()),
         ", with no target; allow_extra skips such tensors");
  }
}

/// Everything that would make `copy_from` refuse, and so leave the targets half written.
void require_restorable(const SavedTensor& saved, const Tensor& target, bool is_count) {
  require(saved.unreadable.empty(), saved.unreadable);
  require(target.defined(), "the target is undefined");
  // Converters give a count one dim, or the dtype of the weights, and PyTorch takes both.
  require(
      Dims(saved.shape) == target.shape() || (is_count && saved.shape == std::vector<int64_t>{1} && target.rank() == 0),
      "its shape is ", saved.shape, ", but the target's is ", target.shape());
  require(saved.dtype == target.dtype() || (is_complex(saved.dtype) && is_complex(target.dtype())) ||
              (is_floating(saved.dtype) && (is_floating(target.dtype()) || is_count)),
          "it reads as ", saved.dtype, ", but the target is ", target.dtype());
  require(host::can_be_written(target), "the target is read-only: it is a broadcast view or wraps const memory");
}

/// Rounding is what a float32 target asks for, but a finite value must not become infinite.
Tensor converted_to(DType dtype, const Tensor& values) {
  if (real_dtype(values.dtype()) == float64 && real_dtype(dtype) == float32) {
    for (const double value : std::span(static_cast<const double*>(values.raw_data()), host::real_count(values))) {
      require(std::isinf(value) || !std::isinf(static_cast<float>(value)), "it holds ", value,
              ", which is too large for the ", dtype, " target");
    }
  }
  return values.to(dtype);
}

struct Write {
  std::string_view name;
  const SavedTensor* source;
  Tensor target;
  Tensor values;
};

/// Tied parameters share their memory, so if their saved values differed, the last write would silently win.
void require_agreement_where_tied(const std::vector<Write>& writes) {
  std::map<const void*, const Write*> first_at;
  for (const Write& write : writes) {
    const Tensor& target = write.target;
    const Write& first = *first_at.emplace(target.raw_data(), &write).first->second;
    if (&first == &write || target.numel() == 0 || first.target.dtype() != target.dtype() ||
        first.target.shape() != target.shape() || first.target.strides() != target.strides()) {
      continue;
    }
    const std::size_t bytes = static_cast<std::size_t>(target.numel()) * element_size(target.dtype());
    require(std::memcmp(first.values.contiguous().raw_data(), write.values.contiguous().raw_data(), bytes) == 0,
            "tensors ", files::in_quotes(first.name), " and ", files::in_quotes(write.name),
            " differ, but their targets share their elements");
  }
}

void restore_all_or_nothing(const SavedTensors& saved, const NamedTensors& targets, const RestoreOptions& options) {
  require_matching_names(saved, targets, options);
  std::vector<Write> writes;
  for (const NamedTensor& target : targets) {
    const auto found = saved.by_name.find(options.prefix + target.name);
    if (found == saved.by_name.end()) continue;
    const Write& write = writes.emplace_back(Write{found->first, &found->second, target.tensor, {}});
    files::within_tensor(write.name,
                         [&] { require_restorable(*write.source, write.target, is_batch_count(saved, write.name)); });
  }
  // Reading can fail too, so all of it comes before the first write.
  const NoGrad unrecorded;
  for (Write& write : writes) {
    write.values =
        files::within_tensor(write.name, [&] { return converted_to(write.target.dtype(), write.source->read()); });
    if (write.target.rank() == 0) write.values = write.values.as_strided({}, {});
  }
  require_agreement_where_tied(writes);
  for (const Write& write : writes) write.target.copy_from(write.values);
}

SavedTensor as_saved(const Tensor& tensor) {
  if (!tensor.defined()) return {{}, float32, {}, "the source is undefined, as is a tensor of a dtype that we lack"};
  return {{tensor.shape().begin(), tensor.shape().end()}, tensor.dtype(), [tensor] { return tensor.clone(); }, {}};
}

}  // namespace

Metadata restore(const std::filesystem::path& path, const NamedTensors& targets, const RestoreOptions& options) {
  return files::within_file("restore", path, [&] {
    SavedTensors saved = files::open_checkpoint(path);
    restore_all_or_nothing(saved, targets, options);
    return std::move(saved.metadata);
  });
}

void restore(const NamedTensors& sources, const NamedTensors& targets, const RestoreOptions& options) {
  files::within("restore", [&] {
    SavedTensors saved;
    for (const NamedTensor& source : sources) {
      files::within_tensor(source.name, [&] {
        require(saved.by_name.emplace(source.name, as_saved(source.tensor)).second, "two sources have this name");
      });
    }
    restore_all_or_nothing(saved, targets, options);
  });
}

}  // namespace backplane
