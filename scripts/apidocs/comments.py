"""Doxygen's input filter: prints a header with its plain comments turned into Doxygen's."""

import re
import sys

COMMENT = re.compile(r"/\*(.*?)\*/", re.DOTALL)
# A comment on lines of its own, and then functions with no blank line or such comment between them.
FUNCTION = r"EDGE_API [^;]*;.*\n"
FUNCTION_RUN = re.compile(rf"(?m)(?<=\*/\n)^(?:{FUNCTION}){{2,}}")
# Doxygen takes quoted text and code as they are, and reads these marks anywhere else as markup.
MARKUP = re.compile(r'(?m)("[^"\n]*"|`[^`\n]*`|^    .*)|([@\\&<>#%]|::|--)')
MAIN_PAGE = "/** @mainpage\nStart with common.h. edge.h lists the other headers. */\n"


def escaped(comment: str) -> str:
    text = re.sub(r"(?m)^ *\*( |$)", "", comment).strip()
    return MARKUP.sub(lambda found: found[1] or "\\" + found[2], text)


def point_to_first(run: re.Match[str]) -> str:
    """Doxygen gives a comment to one declaration, so the others that share it refer to that one."""
    first, *others = re.findall(FUNCTION, run[0])
    name = re.findall(r"(\w+)\(", first)[0]
    return str(first) + "".join(f"/* See {name}(). */\n{other}" for other in others)


def convert(comment: re.Match[str]) -> str:
    before, after = comment.string[: comment.start()], comment.string[comment.end() :]
    text = escaped(comment[1])
    if before.rpartition("\n")[2].strip():
        return f"/**< {text} */"
    # The first comment, and any that has a blank line after it, is about the header as a whole.
    if not before or after.startswith("\n\n"):
        return f"/** @file\n\n{text}\n*/"
    return f"/**\n{text}\n*/"


def for_doxygen(header: str) -> str:
    return COMMENT.sub(convert, FUNCTION_RUN.sub(point_to_first, header))


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as source:
        print(for_doxygen(source.read()), end=MAIN_PAGE * sys.argv[1].endswith("/edge.h"))
