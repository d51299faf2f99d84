"""`python -m backplane` tells build systems where the installation is."""

import argparse

from backplane._installation import prefix

FOLDERS = {
    "--prefix": (".", "the folder with bin/, include/ and lib/, for CMAKE_PREFIX_PATH"),
    "--cmake-dir": ("lib/cmake/backplane", "the CMake package, for backplane_DIR"),
    "--pkgconfig-dir": ("lib/pkgconfig", "the .pc files, for PKG_CONFIG_PATH"),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m backplane", description="Prints a folder of this installation.")
    options = parser.add_mutually_exclusive_group(required=True)
    for option, (folder, meaning) in FOLDERS.items():
        options.add_argument(option, dest="folder", action="store_const", const=folder, help=meaning)
    print(prefix() / parser.parse_args().folder)


if __name__ == "__main__":
    main()
