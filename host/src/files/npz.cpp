#include <backplane/npy.hpp>

#include "file_system.hpp"
#include "json_text.hpp"
#include "messages.hpp"
#include "npy_header.hpp"
#include "saved_tensors.hpp"
#include "zip/reader.hpp"
#include "zip/writer.hpp"

namespace backplane {
namespace {

constexpr std::string_view npy_suffix = ".npy";

Tensor read_npz_member(const files::Source& archive, const files::zip::Member& member) {
  const files::zip::MemberSource source(archive, member);
  if (source.start(files::npy_magic.size()) != files::npy_magic) {
    source.require_intact();
    throw files::Unreadable("this member of the archive is no .npy file");
  }
  Tensor tensor = files::read_elements(source, files::read_npy_header(source, files::MoreArrays::refused));
  source.require_intact();
  return tensor;
}

TensorFile read_npz(const files::Source& archive) {
  const std::vector<files::zip::Member> members = files::zip::read_directory(archive);
  files::SavedTensors saved;
  for (const files::zip::Member& member : members) {
    std::string_view name = member.name;
    if (name.ends_with('/') && member.size == 0) continue;
    require(!name.ends_with("/data.pkl"), "this is not an .npz file: it looks like one from torch.save");
    if (name.ends_with(npy_suffix)) name.remove_suffix(npy_suffix.size());
    const auto [entry, is_new] = saved.by_name.try_emplace(std::string(name));
    if (!is_new) fail("the archive has two arrays named ", files::in_quotes(name));
    entry->second.read = [&] { return read_npz_member(archive, member); };
  }
  return files::read_all(std::move(saved));
}

}  // namespace

void save_npz(const std::filesystem::path& path, const NamedTensors& tensors, const NpzOptions& options) {
  files::within_file("save_npz", path, [&] {
    files::require_defined(tensors);
    const NamedTensors ordered = files::in_order_of_name(tensors);
    // Python cannot open an archive with a name that is not UTF-8.
    for (const NamedTensor& named : ordered) files::json_string(named.name, "the name");
    files::replace_file(path, [&](const files::Sink& sink) {
      files::zip::Writer archive(sink, options.compressed ? files::zip::deflated : files::zip::stored);
      for (const NamedTensor& named : ordered) {
        archive.add(message(named.name, npy_suffix), [&](const files::Sink& member) {
          const std::string header = files::npy_header(named.tensor);
          member(std::as_bytes(std::span(header)));
          files::write_elements(member, named.tensor);
        });
      }
      archive.finish();
    });
  });
}

TensorFile load_npz(const std::filesystem::path& path) {
  return files::within_file("load_npz", path, [&] { return read_npz(files::FileSource(path)); });
}

TensorFile parse_npz(std::span<const std::byte> bytes) {
  return files::within("parse_npz", [&] { return read_npz(files::MemorySource(bytes)); });
}

}  // namespace backplane
