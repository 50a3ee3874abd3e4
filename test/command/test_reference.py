"""The filter of scripts/reference turns the headers' comments into Doxygen's."""

import subprocess
import sys

from harness import ROOT


def filtered(header, folder):
    (folder / "header.h").write_text(header)
    command = [sys.executable, ROOT / "scripts/doxygen/filter.py", folder / "header.h"]
    return subprocess.check_output(command, text=True).splitlines()


def test_the_opening_comment_documents_the_file_and_its_example_is_code(tmp_path):
    assert filtered("// Names `%x` and <n>.\n//   Use(&x);\n", tmp_path) == [
        "/// @file",
        r"/// Names <tt>\%x</tt> and \<n\>.",
        "/// @code",
        "/// Use(&x);",
        "/// @endcode",
    ]


def test_a_comment_documents_the_declaration_below_it_or_on_its_line(tmp_path):
    lines = filtered("\n  // Of a.\n  int a;\n  int b;  // Of b.\n", tmp_path)
    assert lines[1:] == ["/// Of a.", "  int a;", "  int b;  ///< Of b."]


def test_comments_for_tools_document_nothing(tmp_path):
    lines = ["// NOLINTBEGIN(x)", "A(int);  // NOLINT(x)", "}  // namespace graphir"]
    assert filtered("\n".join(lines), tmp_path) == lines
