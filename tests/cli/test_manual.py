"""The man page and the table of settings name all that the program and the library have, and all
commands treat their command lines alike."""

import re
import unittest
from pathlib import Path

from program import plait

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/plait.1").read_text()


class Manual(unittest.TestCase):
    def test_it_has_every_command(self):
        listed = plait("--help").stdout.split("Commands:")[1].split("\n\n")[0]
        described = PAGE.split(".SH COMMANDS")[1].split(".SH ")[0]
        self.assertEqual(
            set(re.findall(r'\.TP\n\.B\w? "?plait (\w+)', described)),
            set(re.findall(r"^  (\w+)", listed, re.MULTILINE)),
        )

    def test_it_has_every_setting(self):
        settings = set(re.findall(r'\{"(PLAIT_\w+)"', (ROOT / "src/base/settings.c").read_text()))
        table = (ROOT / "docs/settings.md").read_text()
        self.assertIn("PLAIT_LOG", settings)
        self.assertEqual(set(re.findall(r"PLAIT_\w+", PAGE)), settings)
        self.assertEqual(set(re.findall(r"^\| `(PLAIT_\w+)`", table, re.MULTILINE)), settings)


class EveryCommand(unittest.TestCase):
    # An option of each that takes a value, and one that it refuses if there is any.
    OPTIONS = (
        ("run", "--ranks", "0"),
        ("bench", "--iters", "0"),
        ("bench moe", "--class", "fast"),
        ("bench endure", "--bytes", "3"),
        ("plan", "--collective", "sum"),
        ("sim", "--algorithm", "best"),
        ("probe", "--output", None),
        ("doctor", "--wait", "off"),
        ("report", "--merge", None),
        ("lab", "--at", "1s:melt"),
        ("pool", "--connections", "3"),
        ("pool status", "--pool", "nowhere"),
        ("aggregator", "--connections", "1"),
    )

    def assert_refused(self, command, words, start):
        done = plait(*command.split(), *words)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        hint = f'See "plait {command} --help".'
        self.assertRegex(done.stderr, f"^plait {command}: {start}.*\n{hint}\n$")

    def test_help_and_wrong_calls(self):
        for command, option, bad in self.OPTIONS:
            with self.subTest(command):
                done = plait(*command.split(), "--help")
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertRegex(done.stdout, f"^usage: plait {command} ")
                self.assert_refused(command, ["--nonesuch"], "unknown option --nonesuch")
                self.assert_refused(command, [option], f"{option} needs a value")
                if bad:
                    self.assert_refused(command, [option, bad], f"{option}: ")

    def test_an_option_with_a_letter_is_named_when_it_has_a_value_too_many(self):
        self.assert_refused("lab", ["--quiet=1"], "--quiet takes no value")

    def test_an_option_must_be_spelt_out(self):
        for words in (["--by", "1M"], ["--by=1M"], ["-b", "1M", "--by", "--json"]):
            self.assert_refused("plan", ["rails:2@1G", *words], ".*did you mean --bytes")
        self.assert_refused("doctor", ["--he"], "unknown option --he; did you mean --help")
        meant = "did you mean --aggregators or --aggregator-memory"
        self.assert_refused("lab", ["--aggregator=all"], f".*{meant}")


if __name__ == "__main__":
    unittest.main()
