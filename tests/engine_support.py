"""Helpers for the tests that run real engines."""

from toolgraft.compat.cases import shipped_cases
from toolgraft.patching.known import known_patches
from toolgraft.patching.patch import series

CASES = shipped_cases()


def cases_of(format):
    return [case for case in CASES if case.format == format]


def case_named(format, name):
    (case,) = (case for case in cases_of(format) if case.id == name)
    return case


def patch_names(release):
    return [patch.name for patch in series(known_patches(), release)]


def ask(server, case, mode, **changes):
    return server.client.send(server.client.request(case, mode) | changes)


def startup_lines(server):
    return [line for line in server.log.read_text().splitlines() if "toolgraft grafted" in line]
