#include "manifest/library_file.hpp"

#include <elf.h>
#include <link.h>

#include <array>
#include <backplane/error.hpp>
#include <fstream>

#include "manifest/file_kind.hpp"

// The linker's name for the header of the object that this code is in.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace backplane::internal {
namespace {

using ElfHeader = ElfW(Ehdr);

template <class Record>
bool read_at(std::ifstream& file, std::size_t offset, Record& record) {
  return file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&record), sizeof record).good();
}

/// The system whose libraries begin like this file; empty if there is none.
std::string_view system_of(std::ifstream& file) {
  std::array<char, SELFMAG> bytes{};
  if (!read_at(file, 0, bytes)) return "";
  const std::string_view magic(bytes.data(), bytes.size());
  if (magic == ELFMAG) return "Linux";
  if (magic == "\xCF\xFA\xED\xFE" || magic == "\xCA\xFE\xBA\xBE") return "macOS";
  return magic.starts_with("MZ") && magic.back() == '\0' ? "Windows" : "";
}

std::string architecture_of(const ElfHeader& header) {
  constexpr std::array<std::pair<int, std::string_view>, 7> names{{{EM_X86_64, "x86-64"},
                                                                   {EM_386, "x86"},
                                                                   {EM_AARCH64, "AArch64"},
                                                                   {EM_ARM, "Arm"},
                                                                   {EM_RISCV, "RISC-V"},
                                                                   {EM_PPC64, "PowerPC"},
                                                                   {EM_S390, "IBM Z"}}};
  const bool same_order = header.e_ident[EI_DATA] == __ehdr_start.e_ident[EI_DATA];
  const int machine = same_order ? header.e_machine : __builtin_bswap16(header.e_machine);
  std::string name = message("ELF machine ", machine);
  for (const auto& [number, known] : names) name = number == machine ? known : name;
  return message(header.e_ident[EI_CLASS] == ELFCLASS32 ? "32-bit " : "",
                 header.e_ident[EI_DATA] == ELFDATA2MSB ? "big-endian " : "", name);
}

/// Mapping a segment beyond the file's end succeeds, and touching it kills the process.
void require_whole(std::ifstream& file, const ElfHeader& header, std::size_t size) {
  const auto require_inside = [&](std::size_t offset, std::size_t bytes) {
    require(offset <= size && bytes <= size - offset, "is truncated: its contents go beyond its ", size, " bytes");
  };
  require_inside(header.e_phoff, header.e_phnum * sizeof(ElfW(Phdr)));
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    require(read_at(file, header.e_phoff + i * sizeof segment, segment), "cannot be read to its end");
    require_inside(segment.p_offset, segment.p_filesz);
  }
  // The table of sections ends the file, so it shows a copy that was given its full length and then not filled.
  require_inside(header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr)));
  ElfW(Shdr) names{};
  require(header.e_shstrndx == SHN_UNDEF || header.e_shstrndx >= header.e_shnum ||
              (read_at(file, header.e_shoff + header.e_shstrndx * sizeof names, names) && names.sh_type == SHT_STRTAB),
          "is damaged: its end is not that of a library, as after a copy that was interrupted");
}

}  // namespace

bool looks_like_library(const std::filesystem::path& file) {
  if (!why_unreadable(file).empty()) return false;
  std::ifstream stream(file, std::ios::binary);
  return !system_of(stream).empty();
}

void check_library_file(const std::filesystem::path& file) {
  const std::string problem = why_unreadable(file);
  require(problem.empty(), problem);
  const std::size_t size = std::filesystem::file_size(file);
  require(size >= SELFMAG, "is truncated: it has only ", size, " bytes");
  std::ifstream stream(file, std::ios::binary);
  const std::string_view system = system_of(stream);
  require(!system.empty(), "is not a shared library");
  require(system == "Linux", "is built for ", system, ", not for Linux");

  ElfHeader header{};
  require(read_at(stream, 0, header), "is truncated: it has only ", size, " bytes");
  const std::string built_for = architecture_of(header);
  const std::string running_on = architecture_of(__ehdr_start);
  require(built_for == running_on, "is built for another architecture: ", built_for, ", where this is ", running_on);
  require(header.e_type == ET_DYN, "is not a shared library",
          header.e_type == ET_REL ? ", but an object file; link it with -shared" : "");
  require_whole(stream, header, size);
}

}  // namespace backplane::internal
