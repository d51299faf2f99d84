"""Makes one program of the C++ in a page of the manual: program_of_page.py PAGE OUTPUT.

Paragraphs that declare things go to the top of the file, and all others, in order, into main.
"""

import re
import sys
from pathlib import Path

DECLARATION = re.compile(r"#include|namespace |template |struct ")


def program_of(page):
    text = page.read_text(encoding="utf-8")
    declarations, statements = [], []
    for block in re.finditer(r"^```cpp\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        start = block.start(1)
        for paragraph in re.split(r"(?<=\n\n)(?=\S)", block[1]):
            line = text.count("\n", 0, start) + 1
            (declarations if DECLARATION.match(paragraph) else statements).append(f'#line {line} "{page}"\n{paragraph}')
            start += len(paragraph)
    if not statements:
        sys.exit(f"{page}: has no code to run")
    return "".join(declarations) + "int main() {\n" + "".join(statements) + "}\n"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(program_of(Path(sys.argv[1])), encoding="utf-8")
