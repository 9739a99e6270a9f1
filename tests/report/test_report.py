"""plait report, as users call it: on made-up traces, and on those of a real job."""

import json
import os
import re
import shutil
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path

from made_up import CALL_US, CALLS, RATE_BPS, STEP_BYTES, Job, event, fabric_text

from program import PLAIT, environment, plait

TAGS = "html head meta title style body h1 h2 h3 p b i div span ul li details summary table tr th"
TAGS = {*TAGS.split(), "td", "svg", "g", "path", "rect", "text", "line"}
ATTRIBUTES = "lang charset http-equiv content name id class style title role aria-label viewbox d x"
ATTRIBUTES += " y dx x1 x2 y2 rx width height transform colspan shape-rendering"


class Page(HTMLParser):
    """Insists on UTF-8, on known tags and attributes, and on tags that pair up."""

    def __init__(self, path):
        super().__init__()
        self.text, self.open, self.classes = "", [], []
        source = Path(path).read_text(encoding="utf-8")
        self.feed(source)
        assert not self.open, self.open
        assert not re.search(r"\b(nan|inf)\b|url\(|@import", source)

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS, tag
        assert {name for name, _ in attributes} <= set(ATTRIBUTES.split()), attributes
        self.classes.append(dict(attributes).get("class"))
        self.open += [tag] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def report(self, *words):
        page = self.folder / "page.html"
        done = plait("report", str(self.folder), "--json", "-o", str(page), *words)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.page, self.answer = Page(page), json.loads(done.stdout)
        self.notes = " ".join(self.answer["notes"])
        self.texts = " ".join(one["problem"] for one in self.answer["findings"])
        return [(one["check"], one["title"]) for one in self.answer["findings"]]

    def judge(self, job, **options):
        for old in self.folder.glob("plait-*.json"):
            old.unlink()
        job.write(self.folder, **options)
        return self.report()

    def refusal(self, *words, status=2):
        done = plait("report", *map(str, words))
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr


class Judging(Case):
    def test_a_healthy_job_has_no_findings_and_no_notes(self):
        for has_fabric in (True, False):
            self.assertEqual(self.judge(Job(has_fabric=has_fabric)), [])
            self.assertEqual(self.notes, "")
            self.assertIn("Nothing wrong was found", self.page.text)
            for link in self.answer["links"]:
                load = 8e6 * STEP_BYTES / CALL_US / RATE_BPS
                self.assertAlmostEqual(link["load"], load, delta=0.01)
                self.assertEqual(link["fabric_bps"], RATE_BPS if has_fabric else None)
                self.assertAlmostEqual(link["rate_bps"] / RATE_BPS, 1)

    def test_exactly_what_is_planted_is_named(self):
        for size, has_fabric in ((3, True), (4, False), (40, True)):
            job = Job(size, slow=[1], has_fabric=has_fabric)
            job.set_mtu(0, 1500)
            job.make_late(2, 200_000)
            link = "h1/eth0 - " + ("tor" if has_fabric else "198.18.1.0/24")
            expected = [("rate", link), ("mtu", "h0/eth0"), ("late", "rank 2")]
            self.assertEqual(self.judge(job), expected)
            nics = [[{"nic": "eth0", "host": host}] for host in ("h1", "h0")]
            subjects = [one["subjects"] for one in self.answer["findings"]]
            self.assertEqual(subjects, [*nics, [{"rank": 2, "host": "h2"}]])
            for part in ("some 48.8Mbit at best", "MTU of 1500", "20 calls, for 200 ms each"):
                self.assertIn(part, self.texts)
                self.assertIn(part, self.page.text)
            self.assertEqual("wiring" in self.page.classes, size <= 32)
            self.assertEqual(self.page.classes.count("tile"), size * (size > 32))
        text = plait("report", str(self.folder)).stdout
        for part in ("40 ranks on 40 hosts", "3 findings", "Late rank: rank 2", "What to do"):
            self.assertIn(part, text)
        self.assertIn("3 findings", Page(self.folder / "report.html").text)

    def test_a_link_between_two_slow_ones_is_not_blamed(self):
        names = [name for _, name in self.judge(Job(8, slow=[1, 4]))]
        self.assertEqual(names, ["h1/eth0 - tor", "h4/eth0 - tor"])
        self.assertNotIn(("rate", "h2/eth0 - tor"), self.judge(Job(8, slow=[1, 3])))

    def test_links_that_share_a_receiver_are_not_slow(self):
        def flows(rank):
            return [(0, RATE_BPS / 3)] if rank in (1, 2, 3) else [(4 + (rank + 1) % 6, RATE_BPS)]

        self.assertEqual(self.judge(Job(10, flows=flows)), [])

    def test_links_that_are_all_behind_their_rate_get_only_a_note(self):
        self.assertEqual(self.judge(Job(slow=range(4), interval_us=80_000)), [])
        self.assertIn("plans take for 200Mbit carried some 50Mbit", self.notes)

    def test_a_little_slowness_counts_only_in_a_link_that_never_rests(self):
        def flows(rank):
            return [((rank + 1) % 4, RATE_BPS * (0.7 if rank == 1 else 1))]

        self.assertEqual(self.judge(Job(flows=flows)), [])
        flat_out = Job(flows=flows, interval_us=30_000)
        self.assertEqual(self.judge(flat_out), [("rate", "h1/eth0 - tor")])

    def test_a_link_that_is_often_fast_is_not_slow(self):
        job = Job(slow=[1])
        for load in job.events[1][4::6]:
            load["args"] = load["args"] | {"flows": [[2, 2, STEP_BYTES, 20_000]]}
        self.assertNotIn(("rate", "h1/eth0 - tor"), self.judge(job))

    def test_without_a_fabric_the_busiest_link_is_not_called_slow(self):
        def flows(rank):
            """Short bursts pass a shaper at once, and so seem faster than the link."""
            if rank == 0:
                return [(1, RATE_BPS / 2), (2, RATE_BPS / 2)]
            return [(3 + rank % 4, 5 * RATE_BPS)]

        self.assertEqual(self.judge(Job(7, has_fabric=False, flows=flows)), [])

    def test_a_rate_is_meant_in_a_file_and_is_news_from_discovery(self):
        job, text = Job(slow=[1]), fabric_text([RATE_BPS, RATE_BPS / 4, RATE_BPS, RATE_BPS])
        job.set_fabric(text)
        self.assertEqual(self.judge(job), [])
        job.set_fabric(text, "discovery")
        self.assertEqual(self.judge(job), [("rate", "h1/eth0 - tor")])

    def test_a_link_is_not_blamed_for_the_uplink_that_the_file_gives_it(self):
        job = Job(flows=lambda rank: [((rank + 1) % 4, RATE_BPS / (4 if rank == 1 else 1))])
        text = fabric_text([RATE_BPS] * 4).replace("[tor]", "[tor, far]")
        text = re.sub(r"(h[23]/eth0), tor", r"\1, far", text)
        job.set_fabric(text + "  - {between: [tor, far], rate: 100Mbit}\n")
        self.assertEqual(self.judge(job), [])
        job.set_fabric(text + "  - {between: [tor, far], rate: 400Mbit}\n")
        self.assertEqual(self.judge(job), [("rate", "h1/eth0 - tor")])
        self.assertIn("may be one further on", self.texts)

    def test_a_slow_cable(self):
        job = Job(flows=lambda rank: [((rank + 1) % 4, RATE_BPS / (4 if rank == 1 else 1))])
        text = fabric_text([RATE_BPS] * 4).replace("switches: [tor]\n", "")
        text = re.sub(r"h(.)/eth0, tor", lambda m: f"h{m[1]}/eth0, h{(int(m[1]) + 1) % 4}/in", text)
        job.set_fabric(text.replace("[eth0]", "[eth0, in]"))
        self.assertEqual(self.judge(job), [("rate", "h1/eth0 - h2/in")])

    def test_discovered_cables_are_held_only_against_those_of_their_names(self):
        job, text = Job(flows=lambda rank: []), "version: 1\nhosts:\n"
        text += "".join(f"  h{host}: [eth0, eth1]\n" for host in range(4)) + "links:\n"
        for nic, rate, pairs in (("eth0", "200M", ("01", "23")), ("eth1", "50M", ("02", "13"))):
            for a, b in pairs:
                text += f"  - {{between: [h{a}/{nic}, h{b}/{nic}], rate: {rate}}}\n"
        job.set_fabric(text, "discovery")
        self.assertEqual(self.judge(job), [])
        job.set_fabric(text.replace("50M", "10M", 1), "discovery")
        self.assertEqual(self.judge(job), [("rate", "h0/eth1 - h2/eth1")])

    def test_mtus_are_compared_within_a_network(self):
        job = Job(has_fabric=False)
        for rank in range(4):
            mtu = 0 if rank == 3 else 1500
            job.add([rank], "job", "nic", nic="eth1", subnet="198.18.2.0/24", mtu=mtu, link=-1)
        self.assertEqual(self.judge(job), [])
        job.set_mtu(1, 9216)
        self.assertEqual(self.judge(job), [("mtu", "h1/eth0")])
        self.assertIn('"ip link set eth0 mtu 9000"', self.page.text)
        job.events[1][1]["args"]["nic"] = "a;b"
        self.judge(job)
        self.assertIn('"ip link set DEVICE mtu 9000"', self.page.text)

    def test_lateness_that_is_rare_or_shared_is_no_finding(self):
        job = Job()
        job.make_late(1, 2_000_000, calls=1)
        self.assertEqual(self.judge(job), [])
        job = Job()
        for rank in range(4):
            job.make_late(rank, 50_000)
        self.assertEqual(self.judge(job), [])

    def test_a_fault_is_told_once_and_explains_what_follows(self):
        job, everybody = Job(), range(4)
        for ts, share in ((1e6, 0), (2e6, 1), (3e6, 0), (4e6, 1)):
            job.add(everybody, "fault", "link", ts, link=2, ends="h2/eth0 - tor", share=share)
        job.add([1], "fault", "failover", 0.9e6, peer=2, nic="eth0", link=1, text="silence")
        job.add([0, 1, 2], "fault", "lost", 5e6, peer=3, text="it has hung up")
        job.add([0, 1, 2], "call", "barrier", 4.9e6, 1e5, group="a1", sequence=20, error="lost")
        job.add([0, 1, 2], "fault", "shrink", 5.1e6, group="a2", size=3, **{"from": 4})
        expected = [("lost", "rank 3"), ("down", "h2/eth0 - tor")]
        self.assertEqual(self.judge(job, killed=[3]), expected)
        self.assertIn("down at 1 s, and 2 times in all. It was back at 4 s", self.texts)
        self.assertIn("3 ranks lost rank 3 (h3)", self.texts)
        self.assertEqual(self.page.text.count("is downrank 0 and 3 more"), 2)
        self.assertIn("shrinks from 4 ranks to 3", self.page.text)

    def test_faults_with_no_known_cause_are_findings(self):
        job = Job()
        job.add([1], "fault", "failover", 1e6, peer=2, nic="eth0", link=1, text="silence")
        job.add([0, 1], "call", "barrier", 2e6, 10, group="a1", sequence=20, error="a mismatch")
        job.add(range(4), "fault", "lease", 3e6, mends=1)
        job.add(range(4), "fault", "link", 4e6, link=0, ends="h0/eth0 - tor", share=0.25)
        kinds = [kind for kind, _ in self.judge(job)]
        self.assertEqual(kinds, ["failed", "rate", "failover", "pool"])
        self.assertIn("1 call failed", self.texts)

    def test_a_hang_names_who_is_absent(self):
        job = Job()
        job.add([0, 1, 3], "wait", "stuck", 7e6, call="barrier", group="a1", sequence=20)
        self.assertEqual(self.judge(job, killed=range(4)), [("hang", "barrier")])
        self.assertRegex(self.texts, "ranks 0-1, 3 had been in barrier #20.* of rank 2")
        job.add(range(4), "call", "barrier", 6e6, 2e6, group="a1", sequence=20)
        self.assertEqual(self.judge(job, killed=range(4)), [])

    def test_calls_stand_beside_their_plans(self):
        job = Job()
        job.events[0][3]["dur"] = 9e6
        self.judge(job)
        (row,) = self.answer["calls"]
        figures = [row[f"{key}_seconds"] for key in ("median", "longest", "planned")]
        self.assertEqual((row["calls"], figures), (CALLS, [0.3, 9, 0.1]))
        self.assertIn("3.00\N{MULTIPLICATION SIGN}", self.page.text)


class Clocks(Case):
    def test_the_best_ties_align_the_merged_trace(self):
        job, merged = Job(), self.folder / "merged.json"
        job.head(1).update(monotonic_us=5e6 - 1000, unix_us=1e15)
        job.head(2).update(machine="far", unix_us=1e15)
        job.add([2], "job", "clock", peer=0, offset_us=99_000, error_us=900)
        job.add([2], "job", "clock", peer=1, offset_us=3000, error_us=20)
        job.head(3).update(machine="alone", unix_us=1.8e15 + 7000)
        job.write(self.folder)
        for _ in range(2):
            self.report("--merge", str(merged))
            starts = [rank["start_seconds"] for rank in self.answer["ranks"]]
            self.assertEqual(starts, [0.001, 0, 0.003, 0.008])
        self.assertIsNone(self.answer["clock_error_seconds"])
        events = json.loads(merged.read_text())["traceEvents"]
        for rank, start in enumerate(starts):
            wanted = [
                one | {"pid": rank, "ts": one["ts"] + 1e6 * start} for one in job.events[rank]
            ]
            self.assertEqual([one for one in events if one["pid"] == rank][:-1], wanted)


class Names(Case):
    SHOWN = (
        ("<script>alert(1)</script>", None),
        ("'\"><img src=x onerror=alert(1)>", None),
        ("</title></svg></style><!-- &lt; ]]> %s%n \\u", None),
        ("gpu-\N{GRINNING FACE}-\u00e9\u4e2d", None),
        ("a\udcff\udcc0\udc80b\udce2\udc82", "a\\xff\\xc0\\x80b\\xe2\\x82"),
        ("\x1b[2J\n\x7f\x85\u2028\u202e\0", "\\x1b[2J\\x0a\\x7f\\u0085\\u2028\\u202e\ufffd"),
    )

    def test_names_stay_text(self):
        for size, (name, shown) in [(4, pair) for pair in self.SHOWN] + [(33, self.SHOWN[1])]:
            job, shown = Job(size, slow=[1], has_fabric=False), shown or name
            job.head(1)["host"] = "H" + name
            job.add([0], "job", "name", group="a1", name="G" + name)
            job.events[1][1]["args"]["mtu"] = 1500
            job.make_late(1, 200_000)
            job.add([0], "fault", "failover", 1e6, peer=1, nic="N" + name, text="T" + name)
            job.add([0], "fault", "link", 9e6, link=1, ends="L" + name, share=0)
            job.add([0], "call", "C" + name, 0, 1, group="a1", bytes=1, algorithm="A" + name)
            job.write(self.folder)
            self.assertEqual(len(self.report("--merge", str(self.folder / "merged"))), 5)
            for mark in "HGNTLCA":
                self.assertIn(mark + shown, self.page.text)
            self.assertEqual(self.answer["ranks"][1]["host"], "H" + shown)
            json.loads((self.folder / "merged").read_text(encoding="utf-8"))
            text = plait("report", str(self.folder)).stdout
            self.assertTrue(text.replace("\n", "").isprintable(), text)

    def test_escapes_of_json_and_long_names(self):
        job = Job(has_fabric=False)
        job.head(0)["host"], job.head(1)["host"] = "NAME", "\u4e2d" * 5000
        path = job.write(self.folder).path(self.folder, 0)
        path.write_text(path.read_text().replace("NAME", r"\ud83d\ude00\ud83d\/\\u0041"))
        self.report()
        self.assertEqual(self.answer["ranks"][0]["host"], "\N{GRINNING FACE}\ufffd/\\u0041")
        self.assertRegex(self.answer["ranks"][1]["host"], "^\u4e2d{40,60}[.]{3}$")


class Files(Case):
    def test_missing_and_killed_ranks_are_noted(self):
        job = Job(6, slow=[4]).write(self.folder, killed=[2])
        for rank in (0, 1):
            job.path(self.folder, rank).unlink()
        self.assertEqual(self.report(), [("rate", "h4/eth0 - tor")])
        self.assertRegex(self.notes, "^There is no trace of ranks 0-1.*stops short for rank 2:")
        self.assertNotIn("damaged", self.notes)

    def test_the_latest_job_is_chosen_among_other_files(self):
        old, new = Job(slow=[1], name="0ff1"), Job(2, name="0aa2")
        new.head(0)["unix_us"] += 1e6
        old.write(self.folder)
        shutil.copy(
            new.write(self.folder).path(self.folder, 1), self.folder / ("copy" * 9 + ".json")
        )
        future = Job(1, name="0bb3")
        future.head(0)["version"] = 2
        future.write(self.folder)
        (self.folder / "empty.json").touch()
        (self.folder / "other.json").write_text('[\n{"name": "x"}\n]\n')
        (self.folder / "folder.json").mkdir()
        (self.folder / "gone.json").symlink_to("nowhere")
        os.mkfifo(self.folder / "pipe.json")
        self.assertEqual((self.report(), self.answer["job"]), ([], "0aa2"))
        for part in (
            "chooses: 0ff1 of",
            "4 files",
            "another version",
            "cannot be read",
            "copycopy",
        ):
            self.assertIn(part, self.notes)
        self.assertEqual(len(self.report("--job", "0f")), 1)
        self.assertIn("more than one", self.refusal(self.folder, "--job", "0"))
        self.assertIn("there are 0aa2 of", self.refusal(self.folder, "--job", "9"))

    def test_damage_costs_only_its_own_lines(self):
        path = Job(slow=[1]).write(self.folder).path(self.folder, 1)
        bad = ['{"a":' * 100_000 + "1" + "}" * 100_000, '{"a":' + "[" * 100_000 + "}", "\0" * 999]
        bad += ['{"a":&x [1],"b":*x}', '{"a":1} {"b":2}', "{a: b}", '{"ts":1e999}']
        bad += ['{"a":"' + "x" * (8 << 20) + '"}']
        odd = [event("link", "load", -1, 1e300, nic=7, link=1e9, flows=[1, [], [0], {"a": 1}])]
        odd += [event("new", "thing"), {"cat": "fault", "name": "link", "args": [1]}, {}]
        odd += [event("fault", "lost", peer=1e12), event("job", "fabric", text="{")]
        lines = path.read_text().splitlines()
        path.write_text("\n".join([*lines[:5], *bad, *map(json.dumps, odd), *lines[5:]]))
        self.assertEqual(self.report(), [("rate", "h1/eth0 - tor")])
        self.assertEqual(self.notes, f"Skipped {len(bad)} damaged or oversized lines.")

    def test_what_is_past_a_limit_is_counted(self):
        job = Job(2)
        for i in range(4200):
            job.add([0], "call", "send", group="a1", algorithm=str(i))
        for i in range(1100):
            job.add([0], "fault", "link", i, link=2 + i, ends=str(i), share=0)
        job.add([1], "job", "dropped", events=5, cause="disk")
        self.assertEqual(len(self.judge(job)), 32)
        for part in ("lacks 105 calls", "76 further events", "32 of 1024", "rank 1, as the disk"):
            self.assertIn(part, self.notes)

    def test_a_huge_foreign_file_is_told_by_its_start(self):
        Job().write(self.folder)
        with open(self.folder / "foreign.json", "wb") as file:
            file.truncate(1 << 40)
        self.assertEqual(self.report(), [])
        self.assertIn("foreign.json", self.notes)

    def test_wrong_calls_name_their_cause(self):
        self.assertIn("name one folder", self.refusal())
        self.assertIn("No such file", self.refusal(self.folder / "absent"))
        self.assertIn("run the job with PLAIT_TRACE", self.refusal(self.folder))
        job = Job(1)
        job.head(0)["version"] = 2
        trace = job.write(self.folder).path(self.folder, 0)
        self.assertIn("another version", self.refusal(self.folder))
        before = Job().write(self.folder).path(self.folder, 0).read_bytes()
        self.assertIn("is a rank's trace", self.refusal(self.folder, "--merge", trace))
        self.assertEqual(trace.read_bytes(), before)
        self.assertIn("cannot write", self.refusal(self.folder, "-o", self.folder, status=1))


class RealJob(Case):
    def test_the_library_writes_what_the_report_reads(self):
        settings = environment(PLAIT_TRACE=str(self.folder), PLAIT_TRANSPORTS="tcp")
        bench = [PLAIT, "bench", "allreduce", "-b", "64K", "-e", "64K", "-n", "5"]
        done = plait("run", "-n", "3", "--", *bench, env=settings)
        self.assertEqual(done.returncode, 0, done.stderr)
        kinds = {kind for kind, _ in self.report("--merge", str(self.folder / "merged"))}
        self.assertLessEqual(kinds, {"late"})
        self.assertNotRegex(self.notes, "Skipped|no trace|stops short")
        self.assertEqual([rank["finalized"] for rank in self.answer["ranks"]], [True] * 3)
        self.assertEqual(self.answer["clock_error_seconds"], 0)
        (row,) = [row for row in self.answer["calls"] if row["most_bytes"] == 64 << 10]
        self.assertEqual(row["call"], "allreduce")
        self.assertGreaterEqual(row["calls"], 5)
        events = json.loads((self.folder / "merged").read_text())["traceEvents"]
        self.assertEqual({one["pid"] for one in events}, {0, 1, 2})


if __name__ == "__main__":
    unittest.main()
