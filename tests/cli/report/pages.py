"""Artifacts to report on, and reading a report back."""

import csv
import re
import shutil
from html.parser import HTMLParser

import yaml
from support import ROOT, run

KEPT = ROOT / "fixtures" / "artifacts"
EXAMPLES = ROOT / "cli" / "analyses"
# Each starts as a legend's hidden entries do, and holds markup, broken TeX and other scripts.
TRAP = "_<script>$x_{$&amp;河川\x1b"
LONG = " of the upper watershed, as resurveyed" * 8


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.source, self.tags, self.attributes = file.read_text(encoding="utf-8"), [], []
        self.prose, self.labels, self.rows, self.inside = "", [], [], None
        self.feed(self.source)
        self.prose = " ".join(self.prose.split())
        self.figures = re.findall(r"Figure \d+\. (.*?)\.(?: |$)", self.prose)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        self.inside = self.inside if tag == "wbr" else tag
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.inside = None

    def handle_data(self, text):
        if self.inside in ("td", "th"):
            self.rows[-1][-1] += text
        elif self.inside == "text":
            self.labels.append(text)
        elif self.inside != "style":
            self.prose += text


def report(folder, *arguments):
    done = run("report", *arguments, "-o", "report.html", cwd=folder).ok()
    assert done.stderr == ""
    return Page(folder / "report.html")


def example(name, folder, renamed=None):
    """A copy of an example, with whole cells of its tables and whole texts of its specs renamed."""
    shutil.copytree(EXAMPLES / name / "example", folder, dirs_exist_ok=True)

    def rename(value):
        if isinstance(value, dict):
            return {rename(key): rename(each) for key, each in value.items()}
        return list(map(rename, value)) if isinstance(value, list) else renamed.get(value, value)

    for file in folder.glob("*.csv") if renamed else ():
        rows = rename(list(csv.reader(file.read_text().splitlines())))
        with file.open("w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows(rows)
    for file in folder.glob("*.yaml") if renamed else ():
        file.write_text(yaml.safe_dump(rename(yaml.safe_load(file.read_text())), sort_keys=False))
    return folder


def analysed(folder, command, out, *settings):
    options = [word for setting in settings for word in ("--set", setting)]
    run(*command.split(), "-o", out, "--workers", "1", *options, cwd=folder).ok()
    return folder / out


def trapped_artifacts(folder):
    """An artifact of each analysis in which the labels that reach its plots are traps."""

    def traps(short, long):
        return {name: f"{TRAP}{name}" for name in short} | {long: f"{TRAP}{long}{LONG}"}

    rules = example("rules", folder / "rules", traps(["W01"], "W03"))
    select = example("select", folder / "select", traps(["clay", "slope"], "carbon"))
    screen = example("screen", folder / "screen", traps(["cut_1.3", "R1"], "cut_1.5"))
    kernels = example("kernels", folder / "kernels", traps(["task", "cue", "m1"], "running"))
    link = example("link", folder / "link", traps(["last_year", "L01", "M6"], "this_year"))
    return [
        analysed(rules, "rules spec.yaml", "rules", "extra=false"),
        analysed(select, "select spec.yaml", "select", "learner={kind: linear}"),
        analysed(select, "map map.yaml", "map", "selection=select"),
        analysed(screen, "screen spec.yaml", "screen"),
        analysed(kernels, "kernels spec.yaml", f"{TRAP}{LONG[:150]}", "common_mask=false"),
        analysed(link, "link fit spec.yaml", "link"),
        analysed(link, "link fit panel.yaml", "panel"),
    ]
