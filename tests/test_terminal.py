import io
import os
import pty
import re
from contextlib import suppress
from pathlib import Path

import pytest

from pipeline_lib import progress
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.messages import Message
from pipeline_lib.launch import estimate
from pipeline_lib.launch.display import Display

BUILDER = """
import os, sys
def fails(num_classes, in_channels):
    print("[bold]from the builder[/bold]", end="", file=sys.stderr, flush=True)
    raise ValueError("no such layer")
def dies(num_classes, in_channels):
    os._exit(9)
"""


def with_builder(project, name):
    project.write({"mine.py": BUILDER})
    network = {"name": "mine", "builder": f"mine.py:{name}", "models": 3}
    project.configure(decomposition={"architectures": [network]})


def test_a_run_prints_its_plan_a_line_for_each_job_and_its_result(fresh):
    jobs = fresh.run("decomposition").total()
    counts = re.findall(rf"(?m)^\[(\d+)/{jobs} jobs", fresh.output)
    assert counts == [str(number + 1) for number in range(jobs)]
    *earlier, headline, last = fresh.output.splitlines()
    assert len(earlier) < jobs + 10
    assert re.match(r"Adversarial example decomposition\. .* changes \d+\.\d%", headline)
    assert last == "Open results/tiny/report.html"
    assert not re.search("[0-9a-f]{20}|\x1b|\x1e", fresh.output)


def test_a_terminal_gets_one_display_instead(fresh):
    ours, theirs = pty.openpty()
    fresh.environment["TERM"] = "xterm"
    process = fresh.start("decomposition", stdout=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0
    assert re.search(rb"\d+/\d+ jobs, about \d+ seconds left", shown)
    assert b"  Training resnet18 seed" in shown
    assert not re.search(rb"\[\d+/\d+ jobs", shown)
    assert b"\x1b[?25h" in shown.rpartition(b"\x1b[?25l")[2], "The cursor stays hidden."


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_gets_lines_broken_and_only_between_words(is_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "12")
    monkeypatch.setenv("TERM", "xterm")
    stream, path = io.StringIO(), "results/my-long-name/report.html"
    stream.isatty = lambda: is_terminal
    Display(stream, estimate.Countdown({}, seconds=None)).say(
        text := f"All is well. Open {path}\n\nx"
    )
    assert stream.getvalue() == (f"All is well.\nOpen\n{path}\n\nx" if is_terminal else text) + "\n"


def test_one_flag_gives_snakemakes_own_output(finished):
    finished.run("-p", "--forcerun", "render_decomposition")
    assert "Job stats:" in finished.output
    assert "Open results/tiny/report.html" in finished.output


@pytest.mark.parametrize(
    ("builder", "cause"), [("fails", "no such layer"), ("dies", "may have been killed")]
)
def test_an_error_comes_last_with_its_log(fresh, builder, cause):
    with_builder(fresh, builder)
    output = fresh.fail("decomposition")
    job, error, log = output.splitlines()[-3:]
    assert job.startswith("Failed: Training mine seed")
    assert error.startswith("Error: ")
    assert cause in error
    assert (fresh.folder / log.removeprefix("Its log: ")).is_file()
    assert ("[bold]from the builder[/bold]" in output) == (builder == "fails")


def test_snakemakes_own_errors_are_shown(fresh):
    assert "No rule to produce nothing" in fresh.fail("nothing")


def test_a_message_is_told_from_what_a_job_printed():
    message = Message("path", "two\nlines", is_progress=False)
    assert Message.split(f"10%\r20%{message.as_line()}") == ["20%", message]
    assert Message.split("\x1e{broken") == ["\x1e{broken"]


def test_progress_inside_a_loop_says_which_round_it_is_in(monkeypatch, caplog):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)
    with caplog.at_level("INFO"):
        for _ in progress.track("ab", doing="block"):
            progress.Meter(5, doing="attack").advance()
        progress.Meter(5, doing="later").advance()
    assert [line.partition(":")[0] for line in caplog.messages] == [
        "block 1 of 2, attack",
        "block",
        "block 2 of 2, attack",
        "block",
        "later",
    ]


def test_the_countdown_learns_the_real_pace(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(estimate.time, "monotonic", lambda: now[0])
    jobs = [Artifact(path=Path(str(number))) for number in range(10)]
    countdown = estimate.Countdown(dict.fromkeys(jobs, 60), seconds=600)
    assert countdown.in_words() == ", about 10 minutes left"
    for job in jobs[:8]:
        now[0] += 180
        countdown.finish(job)
    assert countdown.in_words() == ", about 5 minutes left"  # It will be 6; the estimate says 2.
    now[0] += 1000
    assert "later than expected" in countdown.in_words()
