"""gradcheck's layers include each other only as tools/gradcheck/CMakeLists.txt declares."""

import re
import unittest

from command import ROOT

GRADCHECK = ROOT / "tools/gradcheck"


def declared_layers():
    """Each layer, with all that it may include. A layer can use only those that are declared before it."""
    allowed = {}
    text = (GRADCHECK / "CMakeLists.txt").read_text()
    for name, uses in re.findall(r"^backplane_add_gradcheck_layer\((\w+) OPTIMISE \d(?: USES ([a-z ]+))?", text, re.M):
        allowed[name] = {name}.union(*(allowed[used] for used in uses.split()))
    return allowed


class Layers(unittest.TestCase):
    def test_each_folder_is_a_layer_and_includes_only_those_that_it_uses(self):
        allowed = declared_layers()
        self.assertEqual(set(allowed), {folder.name for folder in (GRADCHECK / "layers").iterdir()})
        for path in GRADCHECK.glob("layers/*/*"):
            included = set(re.findall(r'#include "(\w+)/', path.read_text())) & set(allowed)
            self.assertLessEqual(included, allowed[path.parent.name], path)

    def test_only_the_formats_know_json(self):
        for path in GRADCHECK.glob("layers/*/*"):
            if path.parent.name != "formats":
                self.assertNotRegex(path.read_text(), r"#include .*json\.hpp", path)


if __name__ == "__main__":
    unittest.main()
