"""How the scripts of bench/ record figures, sum them up, and write them into the pages."""

from __future__ import annotations

import contextlib
import io
import math
import re
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import cli
import compare
import jobs
import markdown
import records
import results
import suites
import summary
from rows import Row

MET, MISSED = Row("quick", "", 0.5, most=1), Row("slow", "", 0.8, 0.9, figures={"size": 8})
NOTHING = records.Records({})


def region(name, text="old"):
    return f"<!-- results: {name} -->\n{text}\n<!-- end -->\n"


def yielding(*rows):
    def suite(_):
        for row in rows:
            if isinstance(row, Exception):
                raise row
            yield row

    return suite


class InFolder(unittest.TestCase):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.build = self.root / "bench"
        self.said = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(self.said))


class Pages(InFolder):
    def write(self, readme, page=""):
        (self.root / "docs").mkdir(exist_ok=True)
        (self.root / "README.md").write_text(readme)
        (self.root / "docs/page.md").write_text(page)
        records.save(self.build, "made", {"figure": 7})
        writers = results.Writers(
            {"a": lambda found: f"is {found['made']['figure']}", "b": lambda found: found["other"]},
            {
                "a.svg": lambda found, path: path.write_text(str(found["made"])),
                "b.svg": lambda found, path: path.write_text(found["other"]),
            },
        )
        return results.write(self.root, writers, records.load(self.build))

    def test_only_regions_with_records_change(self):
        left = self.write("x\n" + region("b") + region("a", "1\n\n2") + "y", region("a"))
        texts = [page.read_text() for page in results.pages(self.root)]
        self.assertEqual(texts[0], "x\n" + region("b") + region("a", "is 7") + "y")
        self.assertEqual(texts[1], region("a", "is 7"))
        self.assertEqual([path.name for path in self.root.glob("docs/*.svg")], ["a.svg"])
        self.assertRegex("\n".join(left), r"^b in README.md, .* other\nb.svg, .* other$")

    def test_after_an_error_in_any_page_nothing_is_written(self):
        for page, message in (
            (region("c"), "page.md:1: no .* writes the region c"),
            ("\n<!-- results: a -->\n", "page.md:2: the region a has no"),
            ("<!-- results: a -->\n" + region("b"), "page.md:1: the region a has no"),
            (region("a") + "<!-- end -->", "page.md:4: .* closes no region"),
        ):
            with self.subTest(page):
                self.assertRaisesRegex(results.PageError, message, self.write, region("a"), page)
                self.assertEqual((self.root / "README.md").read_text(), region("a"))
                self.assertEqual(list(self.root.glob("docs/*.svg")), [])

    def test_a_miss_shows(self):
        self.assertEqual(markdown.spread([MET, MISSED], ".0%"), "50 to 80% (**missed**: ≥ 0.9)")
        self.assertEqual(markdown.ratio(MET), "0.50")


class RealPages(unittest.TestCase):
    def test_each_region_has_a_writer_and_each_writer_a_region(self):
        names, images = [], set()
        for page in results.pages(records.ROOT):
            text = page.read_text(encoding="utf-8")
            names += [each.name for each in results.regions(page, text.split("\n"))]
            images |= set(re.findall(r"\]\((?:docs/)?([\w-]+\.svg)\)", text))
        writers = results.find_writers()
        self.assertCountEqual(names, writers.regions)
        self.assertLessEqual(set(writers.plots), images)

    def test_each_region_is_made_from_an_experiment_that_is_run(self):
        for name, writer in results.find_writers().regions.items():
            with self.subTest(name), self.assertRaises(records.Missing) as caught:
                writer(NOTHING)
            self.assertIn(str(caught.exception), (*summary.EXPERIMENTS, "soak"))


class Recording(InFolder):
    def run_suites(self, **chosen):
        return suites.run(chosen, lambda data: data.update(raw=math.inf), self.build)

    def test_a_suite_that_fails_loses_its_record_and_the_rest_go_on(self):
        self.assertEqual(self.run_suites(a=yielding(MET), b=yielding(MET)), 0)
        failing = {"a": yielding(MET, jobs.JobError()), "b": yielding(KeyError())}
        self.assertEqual(self.run_suites(**failing, c=yielding(MET)), 1)
        self.assertEqual(list(records.load(self.build).by_name), ["c"])

    def test_a_miss_is_recorded(self):
        self.assertEqual(self.run_suites(a=yielding(MET, MISSED)), 1)
        found = records.load(self.build)
        self.assertEqual((found["a"], found.row("a", size=8)), ({"raw": math.inf}, MISSED))

    def test_the_summary_fails_on_a_miss_or_an_old_record(self):
        def status(since):
            with mock.patch.object(summary, "EXPERIMENTS", ("a",)):
                return summary.summarize(records.load(self.build), since)

        self.run_suites(a=yielding(MET))
        self.assertEqual((status(0), status(time.time() + 60)), (0, 1))
        self.run_suites(a=yielding(MET, MISSED))
        self.assertEqual(status(0), 1)
        self.assertRegex(self.said.getvalue(), r"Missed:\na +slow .*\n\n1 of 2 targets met.\n$")

    def test_only_default_options_make_a_record(self):
        parser = compare.make_parser()
        for words, whole in (("", True), ("--only torch", True), ("--repeats 1", False)):
            given = parser.parse_args(["--build", ".", *words.split()])
            self.assertEqual(cli.has_defaults(parser, given, "only"), whole)

    def test_a_file_that_is_no_record(self):
        records.folder(self.build).mkdir()
        for text in ("{", "[]", "7", '{"format": 1}', '{"format": 2}'):
            (records.folder(self.build) / "a.json").write_text(text)
            with self.subTest(text), self.assertRaisesRegex(records.Unreadable, "a.json"):
                records.load(self.build)


if __name__ == "__main__":
    unittest.main()
