"""Ask for the `dataproc` fixture, and Google's clients talk to a project of the test's own."""

from pytest_dataproc_emulator.project import EmulatorError, EmulatorWarning, Project

__all__ = ["EmulatorError", "EmulatorWarning", "Project"]
