#include "loading/library.hpp"

#include <dlfcn.h>

#include <backplane/api.hpp>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <cfenv>

#include "errors.hpp"
#include "platform.hpp"
#include "sized_struct.hpp"

namespace backplane::core {
namespace {

namespace dll = boost::dll;

constexpr auto entry_symbol = "backplane_plugin";

/// A library linked with -ffast-math turns on flush-to-zero in the thread that loads it.
class FloatingPointGuard {
 public:
  FloatingPointGuard() { std::fegetenv(&environment_); }
  FloatingPointGuard(const FloatingPointGuard&) = delete;
  FloatingPointGuard& operator=(const FloatingPointGuard&) = delete;
  ~FloatingPointGuard() { std::fesetenv(&environment_); }

 private:
  std::fenv_t environment_{};
};

dll::shared_library open_for_good(const std::filesystem::path& file) {
  try {
    return dll::shared_library(
        file, dll::load_mode::rtld_now | dll::load_mode::rtld_local | static_cast<dll::load_mode::type>(RTLD_NODELETE));
  } catch (const std::system_error& error) {
    // The error's code is always "Bad file descriptor": the cause is the loader's own text, inside the message.
    const std::string_view text = error.what();
    const std::string_view marker = "dlerror: ";
    const std::size_t begin = text.find(marker);
    if (begin == std::string_view::npos) fail("cannot be loaded: ", text);
    fail("cannot be loaded: ", text.substr(0, text.rfind("): ")).substr(begin + marker.size()));
  }
}

}  // namespace

std::vector<Implementation*> open_plugin(const std::filesystem::path& file) {
  try {
    require(std::filesystem::is_regular_file(file), "is not a file");
    check_library_file(file);
    const FloatingPointGuard guard;
    const dll::shared_library library = open_for_good(file);
    require(library.has(entry_symbol), "is not a backplane plugin: it does not export ", entry_symbol);
    const bp_plugin* entry = library.get<const bp_plugin*()>(entry_symbol)();
    require(entry != nullptr, entry_symbol, " returned null");
    const bp_plugin plugin = read_sized(*entry, "bp_plugin");
    require(plugin.abi_level <= BP_ABI_LEVEL, "needs ABI level ", plugin.abi_level,
            ", but this backplane offers level ", BP_ABI_LEVEL,
            "; use a newer backplane, or rebuild the plugin against this one's headers");
    require(plugin.init != nullptr, "has no init function");

    bp_registrar registrar;
    run_callback([&] { return plugin.init(&api(), &registrar); });
    require(registrar.failure.empty(), registrar.failure);
    return std::move(registrar.operators);
  } catch (const Error& error) {
    fail(file.string(), ": ", error.what());
  }
}

void offer_operator(bp_registrar& registrar, const bp_operator* op) {
  // A null here is what a failed define_operator returned, and its message is the one to keep.
  if (op == nullptr && registrar.failure.empty())
    registrar.failure = message("cannot register an operator: ", last_error());
  require(op != nullptr, registrar.failure);
  registrar.operators.push_back(&op->get());
}

const std::filesystem::path& installed_plugin_folder() {
  static const auto* const folder = new std::filesystem::path(
      std::filesystem::weakly_canonical(dll::this_line_location()).parent_path() / "backplane");
  return *folder;
}

}  // namespace backplane::core
