#include <backplane/autograd.hpp>
#include <backplane/safetensors.hpp>
#include <cmath>
#include <cstring>
#include <set>

#include "checks.hpp"
#include "file_system.hpp"
#include "messages.hpp"
#include "safetensors_header.hpp"
#include "spelling/suggest.hpp"

namespace backplane {
namespace {

/// A tensor that could be restored, before its elements have been read.
struct SavedTensor {
  Dims shape;
  DType dtype;
  /// Gives a dense tensor that shares no memory with any other.
  std::function<Tensor()> read;
};

using SavedTensors = std::map<std::string_view, SavedTensor>;

/// `"a"`, or `"a" and 2 more`.
std::string first_and_count(std::string_view first, std::size_t count) {
  return files::in_quotes(first) + (count > 1 ? message(" and ", count - 1, " more") : "");
}

std::string advice_on_missing(std::string_view name, const std::string& prefix,
                              const std::vector<std::string_view>& unused) {
  const std::string_view own_name = name.substr(prefix.size());
  for (const std::string_view other : unused) {
    if (!other.ends_with(message('.', own_name))) continue;
    return "; did you mean to give the prefix " + files::in_quotes(other.substr(0, other.size() - own_name.size())) +
           '?';
  }
  return internal::suggestion(name, unused);
}

void require_matching_names(const SavedTensors& saved, const NamedTensors& targets, const RestoreOptions& options) {
  std::set<std::string, std::less<>> wanted;
  std::vector<std::string> missing;
  for (const NamedTensor& target : targets) {
    const std::string name = options.prefix + target.name;
    if (!wanted.insert(name).second) fail("two targets are named ", files::in_quotes(target.name));
    if (!saved.contains(name)) missing.push_back(name);
  }
  std::vector<std::string_view> unused;
  for (const auto& [name, tensor] : saved) {
    if (!wanted.contains(name)) unused.push_back(name);
  }
  if (!missing.empty() && (!options.allow_missing || missing.size() == targets.size())) {
    fail("missing tensor ", first_and_count(missing[0], missing.size()),
         options.allow_missing ? ", so nothing would be restored" : "",
         advice_on_missing(missing[0], options.prefix, unused));
  }
  std::erase_if(unused, [&](std::string_view name) { return !name.starts_with(options.prefix); });
  if (!unused.empty() && !options.allow_extra) {
    fail("extra tensor ", first_and_count(unused[0], unused.size()),
         ", with no target; allow_extra skips such tensors");
  }
}

/// Everything that would make `copy_from` refuse, and so leave the targets half written.
void require_restorable(const SavedTensor& saved, const Tensor& target) {
  require(target.defined(), "the target is undefined");
  require(saved.shape == target.shape(), "its shape is ", saved.shape, ", but the target's is ", target.shape());
  require(saved.dtype == target.dtype() || (is_floating(saved.dtype) && is_floating(target.dtype())), "it reads as ",
          saved.dtype, ", but the target is ", target.dtype());
  require(host::can_be_written(target), "the target is read-only: it is a broadcast view or wraps const memory");
}

/// Rounding is what a float32 target asks for, but a finite value must not become infinite.
Tensor converted_to(DType dtype, const Tensor& values) {
  if (values.dtype() == float64 && dtype == float32) {
    for (const double value : std::span(values.data<double>(), values.numel())) {
      require(std::isinf(value) || !std::isinf(static_cast<float>(value)), "it holds ", value,
              ", which is too large for the float32 target");
    }
  }
  return values.to(dtype);
}

struct Write {
  SavedTensors::const_iterator source;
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
            "tensors ", files::in_quotes(first.source->first), " and ", files::in_quotes(write.source->first),
            " differ, but their targets share their elements");
  }
}

void restore_all_or_nothing(const SavedTensors& saved, const NamedTensors& targets, const RestoreOptions& options) {
  require_matching_names(saved, targets, options);
  std::vector<Write> writes;
  for (const NamedTensor& target : targets) {
    const auto source = saved.find(options.prefix + target.name);
    if (source == saved.end()) continue;
    files::within_tensor(source->first, [&] { require_restorable(source->second, target.tensor); });
    writes.push_back({source, target.tensor, {}});
  }
  // Reading can fail too, so all of it comes before the first write.
  const NoGrad unrecorded;
  for (Write& write : writes) {
    write.values = files::within_tensor(
        write.source->first, [&] { return converted_to(write.target.dtype(), write.source->second.read()); });
  }
  require_agreement_where_tied(writes);
  for (const Write& write : writes) write.target.copy_from(write.values);
}

}  // namespace

Metadata restore(const std::filesystem::path& path, const NamedTensors& targets, const RestoreOptions& options) {
  return files::within_file("restore", path, [&] {
    const files::FileSource source(path);
    files::SafetensorsHeader header = files::read_safetensors_header(source);
    SavedTensors saved;
    for (const files::SafetensorsEntry& entry : header.entries) {
      const auto read = [&] { return files::read_elements(source, entry.array); };
      saved.emplace(entry.name, SavedTensor{entry.array.shape, entry.array.type->dtype, read});
    }
    restore_all_or_nothing(saved, targets, options);
    return std::move(header.metadata);
  });
}

void restore(const NamedTensors& sources, const NamedTensors& targets, const RestoreOptions& options) {
  files::within("restore", [&] {
    SavedTensors saved;
    for (const NamedTensor& source : sources) {
      files::within_tensor(source.name, [&] {
        const SavedTensor tensor{source.tensor.shape(), source.tensor.dtype(),
                                 [&source] { return source.tensor.clone(); }};
        require(saved.emplace(source.name, tensor).second, "two sources have this name");
      });
    }
    restore_all_or_nothing(saved, targets, options);
  });
}

}  // namespace backplane
