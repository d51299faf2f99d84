#pragma once

#include <CLI/CLI.hpp>
#include <iostream>

/// Reads the command line and runs `body`. The exit status is 2 for a wrong command line, and 1 for any other failure.
template <class Body>
int run_example(CLI::App& app, int argc, char** argv, const Body& body) {
  try {
    app.parse(argc, argv);
    body();
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
