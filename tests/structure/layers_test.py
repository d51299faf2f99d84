"""No part reaches into another's sources, and dependencies point one way. BUILD_DIR names the build folder."""

import json
import os
import re
import shlex
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD_DIR"]).resolve()
# Each may use the headers of those before it.
LAYERS = ["internal", "core", "ad", "ops", "plugins", "host", "tools", "bindings", "examples", "tests"]


def part_of(path):
    """Such as ("core",) or ("tools", "gradcheck"), for a path in the checkout or at the same place in the build."""
    for top in (BUILD, ROOT):
        if path.is_relative_to(top):
            names = path.relative_to(top).parts
            return names[:2] if names[:1] in (("plugins",), ("tools",)) else names[:1]
    return None


def is_public(path):
    return "include" in path.relative_to(ROOT).parts


def is_library_under_test(part, path):
    """Each of gradcheck's layers is a library, which a test may link as it may any other."""
    return part == ("tests",) and path == ROOT / "tools/gradcheck/layers"


def units():
    """For each compiler run: the part that builds it, its sources, and its folders of headers."""
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        file = Path(entry["file"])
        sources = re.findall(r'#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [file]
        folders = [word[2:] for word in words if word.startswith("-I")]
        folders += [folder for flag, folder in zip(words, words[1:]) if flag == "-isystem"]
        built = BUILD / words[words.index("-o") + 1]
        yield part_of(built), [Path(source).resolve() for source in sources], [Path(f).resolve() for f in folders]


def in_checkout(path):
    return path.is_relative_to(ROOT) and not path.is_relative_to(BUILD)


class Layers(unittest.TestCase):
    def test_a_target_compiles_only_its_own_parts_sources_and_sees_only_the_public_headers_of_others(self):
        seen = set()
        for part, sources, folders in units():
            seen.add(part[0])
            for source in filter(in_checkout, sources):
                self.assertEqual(part_of(source), part, f"{part} compiles {source}")
            for folder in filter(in_checkout, folders):
                is_allowed = part_of(folder) == part or is_public(folder) or is_library_under_test(part, folder)
                self.assertTrue(is_allowed, f"{part} includes from {folder}")
        self.assertLessEqual(set(LAYERS) - {"ad", "bindings", "examples"}, seen)

    def test_no_part_sees_the_headers_of_a_later_one(self):
        for part, _, folders in units():
            for folder in filter(in_checkout, folders):
                # Internal libraries use the core's public headers, and drop-ins may bring headers for hosts.
                allowed = {"internal": "core", "plugins": "host"}.get(part[0], part[0])
                self.assertLessEqual(LAYERS.index(part_of(folder)[0]), LAYERS.index(allowed), f"{part}: {folder}")

    def test_no_include_climbs_out_of_its_part(self):
        for file in (file for layer in LAYERS for file in (ROOT / layer).rglob("*.[ch]pp")):
            for included in re.findall(r'#include "(\.\./.*)"', file.read_text()):
                self.assertEqual(part_of((file.parent / included).resolve()), part_of(file), f"{file}: {included}")


if __name__ == "__main__":
    unittest.main()
