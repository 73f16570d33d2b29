"""How the benchmarks time things, and what they report about the machine."""

import itertools
import os
import platform
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

MAIN = Path(__file__).parents[1] / "absl_main.py"


def hardware():
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", info.read_text()) if info.exists() else []
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"


def peak_megabytes(usage=None):
    """The most resident memory of this process, or of the one that `usage` describes."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def timed_run(folder, **settings):
    """Trains, unless that is done already, and gives the seconds of the whole command."""
    timing = folder / "whole-command.txt"
    if not timing.exists():
        flags = [f"--{name}={value}" for name, value in settings.items() if value is not None]
        start = time.monotonic()
        command = [sys.executable, MAIN, f"--run_dir={folder}", "--overwrite", *flags]
        subprocess.run(command, check=True, stdout=sys.stderr)
        timing.write_text(f"{time.monotonic() - start:.0f}")
    return {"seconds": int(timing.read_text()), "hardware": hardware()}


def each_timed(function, texts, seconds=1.0):
    """The time of each call on one text, for as many as fit in `seconds`."""
    times, stream, end = [], itertools.cycle(texts), time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        function(next(stream))
        times.append(time.perf_counter() - start)
    return times
