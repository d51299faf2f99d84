// Loads each file that it is given and saves it again in place, for numpy_test.py. An archive's name says how to save
// it, and its arrays that cannot be read are listed and left out.
#include <backplane/npy.hpp>
#include <iostream>

namespace {

void rewrite(const std::filesystem::path& path) {
  if (path.extension() == ".npy") return backplane::save_npy(path, backplane::load_npy(path));
  backplane::TensorFile file = backplane::load_npz(path);
  for (const auto& [name, cause] : file.unreadable) std::cerr << name << ": " << cause << '\n';
  std::erase_if(file.tensors, [](const backplane::NamedTensor& named) { return !named.tensor.defined(); });
  backplane::save_npz(path, file.tensors, {.compressed = path.extension() == ".deflated"});
}

}  // namespace

int main(int count, char** arguments) {
  try {
    for (const char* path : std::span(arguments + 1, count - 1)) rewrite(path);
  } catch (const backplane::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
