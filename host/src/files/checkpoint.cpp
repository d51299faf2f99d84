#include "checkpoint.hpp"

#include <set>

#include "file_system.hpp"
#include "messages.hpp"
#include "safetensors_header.hpp"
#include "shard_index.hpp"

namespace backplane::files {
namespace {

namespace fs = std::filesystem;

/// Reads from a shard without keeping it open, since there may be more shards than a process may have files open.
struct ShardReader {
  fs::path folder;
  std::string name;
  FileSource::Version version;

  Tensor read(const StoredArray& array) const {
    return within("shard " + in_quotes(name), [&] {
      const FileSource source(folder / name);
      require(source.version() == version, "it changed while the checkpoint was being read");
      return read_elements(source, array);
    });
  }
};

void add_shard(SavedTensors& saved, const ShardIndex& index, const fs::path& folder, const std::string& shard) {
  const FileSource source(folder / shard);
  SafetensorsHeader header = read_safetensors_header(source);
  const auto reader = std::make_shared<ShardReader>(ShardReader{folder, shard, source.version()});
  saved.metadata.merge(header.metadata);
  for (const SafetensorsEntry& entry : header.entries) {
    // Where shards repeat a name, the index decides. A tensor that it does not list is not dropped.
    const auto listed = index.shard_of.find(entry.name);
    if (listed != index.shard_of.end() && listed->second != shard) continue;
    const auto read = [reader](const StoredArray& array) { return reader->read(array); };
    if (!saved.by_name.emplace(entry.name, entry.saved(read)).second)
      fail("tensor ", in_quotes(entry.name), " is in another shard too, and the index does not say which counts");
  }
}

SavedTensors open_shards(const ShardIndex& index, const fs::path& folder) {
  std::set<std::string> shards;
  for (const auto& [name, shard] : index.shard_of) shards.insert(shard);
  SavedTensors saved{{}, index.metadata};
  for (const std::string& shard : shards)
    within("shard " + in_quotes(shard), [&] { add_shard(saved, index, folder, shard); });
  for (const auto& [name, shard] : index.shard_of) {
    if (!saved.by_name.contains(name))
      fail("the index puts tensor ", in_quotes(name), " in shard ", in_quotes(shard), ", which lacks it");
  }
  return saved;
}

/// Transformers' names come first. Without them, the folder must have one index, or else one safetensors file.
std::string checkpoint_in(const fs::path& folder) {
  std::set<std::string> usual;
  std::set<std::string> indexes;
  std::set<std::string> singles;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.')) continue;
    if (name == "model.safetensors" || name == "model.safetensors.index.json") usual.insert(name);
    if (name.ends_with(".json") && name.find(".safetensors.index.") != std::string::npos) indexes.insert(name);
    if (name.ends_with(".safetensors")) singles.insert(name);
  }
  require(!error, "cannot list the folder: ", error.message());
  const std::set<std::string>& found = !usual.empty() ? usual : !indexes.empty() ? indexes : singles;
  require(!found.empty(), "this is a folder with no .safetensors file, and no index of any");
  if (found.size() > 1) {
    fail("this is a folder with both ", in_quotes(*found.begin()), " and ", in_quotes(*std::next(found.begin())),
         indexes.empty() ? ", and no index" : "", ": give the path of the one that is meant");
  }
  return *found.begin();
}

SavedTensors open_file_or_index(const fs::path& path) {
  const auto source = std::make_shared<const FileSource>(path);
  if (!is_shard_index(*source, path)) return open_safetensors(source);
  return open_shards(read_shard_index(*source), path.parent_path());
}

}  // namespace

SavedTensors open_safetensors(const std::shared_ptr<const Source>& source) {
  SafetensorsHeader header = read_safetensors_header(*source);
  SavedTensors saved{{}, std::move(header.metadata)};
  const auto read = [source](const StoredArray& array) { return read_elements(*source, array); };
  for (const SafetensorsEntry& entry : header.entries)
    saved.by_name.emplace_hint(saved.by_name.end(), entry.name, entry.saved(read));
  return saved;
}

SavedTensors open_checkpoint(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return open_file_or_index(path);
  const std::string name = checkpoint_in(path);
  return within(in_quotes(name), [&] { return open_file_or_index(path / name); });
}

}  // namespace backplane::files
