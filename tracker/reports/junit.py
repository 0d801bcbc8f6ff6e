"""A comparison as JUnit XML: a test for each row, which fails if the row fails the gate."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tracker.analysis.comparison_model import Comparison
from tracker.display import case_label, one_line
from tracker.document import CaseKey
from tracker.reports.sections import describe_row, headline, title
from tracker.reports.text import render_text


def render_junit(comparison: Comparison, allow_missing_base: bool = False) -> str:
    report = render_text(comparison)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="ctrack")
    SubElement(SubElement(suite, "properties"), "property", name="verdict", value=comparison.verdict)
    if not comparison.compared:
        test = SubElement(suite, "testcase", classname="ctrack", name=title(comparison))
        SubElement(test, "skipped" if allow_missing_base else "error", message=one_line(headline(comparison)))
    for index, row in enumerate(comparison.rows):
        test = _test(suite, row.case, row.metric)
        message = one_line(": ".join(filter(None, [row.verdict, describe_row(row), row.note])))
        if row.verdict == "regression" and not comparison.accepted:
            # CI pages show a failure's text and little else, so the worst one carries the causes.
            SubElement(test, "failure", type=row.verdict, message=message).text = message if index else report
        elif row.verdict != "unchanged":
            SubElement(test, "system-out").text = message
    for side, cases in (("base", comparison.only_base), ("head", comparison.only_head)):
        for case in cases:
            SubElement(_test(suite, case, "has a counterpart"), "skipped", message=f"only the {side} has it")
    SubElement(suite, "system-out").text = report
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counted.items()}
    indent(root)
    # In ASCII, it is right in whatever encoding the shell writes it.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _test(suite: Element, case: CaseKey, name: str) -> Element:
    label = f"{case_label(case, device=True)}: {name}"
    return SubElement(suite, "testcase", classname=one_line(case.workload), name=one_line(label))
