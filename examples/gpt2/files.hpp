// Reading whole files, with errors that name them.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

std::string read_text(const std::filesystem::path& path);
nlohmann::json read_json_object(const std::filesystem::path& path);
