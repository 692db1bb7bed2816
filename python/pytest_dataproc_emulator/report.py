"""Puts what the emulator knows into pytest's output."""

import os
import threading
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from subprocess import run
from typing import Any

import pytest

from pytest_dataproc_emulator.project import EmulatorWarning, Project

TITLE = "dataproc-emulator status"


class Reporter:
    """A plugin that explains a test which fails, times out or is interrupted."""

    def __init__(self) -> None:
        self._watched: tuple[Project, str] | None = None
        self._timer: threading.Timer | None = None
        # Taken while nothing is captured, for output that has to get out before pytest dies.
        self._stderr = os.fdopen(os.dup(2), "w", encoding="utf-8")

    @contextmanager
    def watching(self, project: Project, binary: str) -> Iterator[None]:
        self._watched = project, binary
        yield
        self._watched = None
        for warning in reversed(project.status()["warnings"]):
            _warn(f"{warning['method']}: {warning['message']}")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        add_section = getattr(report.longrepr, "addsection", None)
        if report.failed and add_section and (status := self._status()):
            add_section(TITLE, status)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_timeout_set_timer(self, settings: Any) -> None:
        """pytest-timeout's thread method ends the process with no report, so this goes first."""
        if settings.method == "thread" or threading.current_thread() is not threading.main_thread():
            lead = min(1, settings.timeout / 4)
            self._timer = threading.Timer(settings.timeout - lead, self._print_status)
            self._timer.daemon = True
            self._timer.start()

    @pytest.hookimpl(optionalhook=True)
    def pytest_timeout_cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def pytest_keyboard_interrupt(self) -> None:
        self._print_status()

    def pytest_unconfigure(self) -> None:
        self._stderr.close()

    def _print_status(self) -> None:
        if status := self._status():
            print(f"\n{f' {TITLE} ':-^80}\n{status}", file=self._stderr, flush=True)

    def _status(self) -> str:
        """If the emulator does not answer, the command's error says so in its place."""
        if not self._watched:
            return ""
        project, binary = self._watched
        command = [binary, "status", f"--endpoint={project.url}", f"--project={project.id}"]
        environment = os.environ | {"DATAPROC_EMULATOR_TOKEN": project.token}
        try:
            done = run(command, env=environment, capture_output=True, encoding="utf-8", timeout=10)
            return (done.stdout + done.stderr).rstrip()
        # The test's mocks are still in place, and an error in a hook would end the whole run.
        except Exception as error:
            return f"The status is not available: {error!r}"


def _warn(message: str) -> None:
    """Google warns of most clusters, so `-W error` only shows these. Other filters work."""
    try:
        warnings.warn_explicit(message, EmulatorWarning, "dataproc-emulator", 0)
    except EmulatorWarning as warning:
        warnings.showwarning(warning, EmulatorWarning, "dataproc-emulator", 0)
