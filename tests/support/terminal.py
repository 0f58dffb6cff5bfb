"""Runs the real program on a real pty, and times what it draws. The CPU and memory figures need Linux."""

import fcntl
import itertools
import os
import pty
import re
import select
import subprocess
import termios
import time
from pathlib import Path

from support.harness import PROGRAM


class Terminal:
    """The program, running on a pty of 120 by 40."""

    def __init__(self, workspace, *arguments, program=PROGRAM):
        self._master, slave = pty.openpty()
        self._seen = b""
        # Each key is a character that is nowhere else on the screen, so its first appearance is its paint.
        self._keys = map(chr, itertools.count(ord("一")))
        termios.tcsetwinsize(self._master, (40, 120))
        self.started = time.perf_counter()
        self._process = subprocess.Popen(
            [program, *arguments],
            cwd=workspace,
            env=os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._master)

    def send(self, text):
        os.write(self._master, text.encode())

    def forget(self):
        self._seen = b""

    def shows(self, text):
        return text.encode() in self._seen

    def read(self, seconds):
        ready = select.select([self._master], [], [], max(0, seconds))[0]
        if ready:
            self._seen = self._seen[-200_000:] + os.read(self._master, 1 << 16)
        return bool(ready)

    def read_for(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.read(left)

    def until(self, text):
        deadline = time.perf_counter() + 60
        while not self.shows(text):
            if not self.read(deadline - time.perf_counter()):
                last = re.sub(r"\x1b\[[\d;?]*\w", "", self._seen.decode(errors="replace"))[-3000:]
                raise TimeoutError(f"{text!r} never appeared after:\n{last}")

    def until_quiet(self):
        """Returns when the last output came."""
        last = time.perf_counter()
        while self.read(0.5):
            last = time.perf_counter()
        return last

    def key_ms(self, before=""):
        key, started = next(self._keys), time.perf_counter()
        self.send(before + key)
        self.until(key)
        return (time.perf_counter() - started) * 1000

    def usable_ms(self, text):
        """From launch until `text` is drawn and a key has been echoed."""
        self.until(text)
        self.key_ms()
        return (time.perf_counter() - self.started) * 1000

    def resize_ms(self, columns, rows):
        started = time.perf_counter()
        termios.tcsetwinsize(self._master, (rows, columns))
        return (self.until_quiet() - started) * 1000

    def cpu_seconds(self):
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def cpu_percent(self, seconds):
        before = self.cpu_seconds()
        self.read_for(seconds)
        return (self.cpu_seconds() - before) / seconds * 100

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())[1]) / 1024
