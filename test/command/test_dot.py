"""What `print --format dot` lets a reader tell apart."""

import re
from pathlib import Path

from harness import graphir


def drawing(text):
    Path("in.gir").write_text("opset 18\nopset acme 1\n" + text, encoding="utf-8")
    return graphir("print", "in.gir", "--format", "dot").stdout


def test_operands_outputs_and_attributes_are_told_apart():
    text = drawing("""graph g(%x: f32[2, 4]) {
        %a, %b = Split(%x) {axis = 1, num_outputs = 2}
        %d = Sub(%b, %a)
        %y = Div(1.0, %d)
        return %y }""")
    assert re.findall(r"output (\d).*headlabel=(\d)", text) == [("1", "0"), ("0", "1")]
    assert r'"Split\naxis = 1\nnum_outputs = 2"' in text
    assert r'"Div\n0: f32[] {1.0}"' in text


def test_a_region_names_its_owner_and_numbers_its_interface():
    text = drawing("""graph g(%n: i64[], %x: f32[4]) {
        %y = Loop(%n, _, %x) {body = graph b(%i: i64[], %on: bool[], %state: f32[4]) {
          %next = Neg(%state)
          return %on, %next }}
        return %y }""")
    cluster = re.search(r"(?s)subgraph cluster.*?\n  }\n", text)[0]
    expected = "body of Loop|0: %i|1: %on|2: %state|Neg|0: return on|1: return next"
    assert re.findall('label="(.*?)"', cluster) == expected.split("|")


def test_a_long_attribute_is_cut_between_characters():
    text = drawing(f'graph g(%x: f32[]) {{ %y = acme.Op(%x) {{note = "{"é" * 99}"}} return %y }}')
    assert re.search('note = ..é{20,30}[.]{3}"', text)
