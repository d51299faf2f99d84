// Loads each file that it is given and saves it again in place, for numpy_test.py.
#include <backplane/npy.hpp>
#include <iostream>

int main(int count, char** arguments) {
  try {
    for (const char* path : std::span(arguments + 1, count - 1)) backplane::save_npy(path, backplane::load_npy(path));
  } catch (const backplane::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
