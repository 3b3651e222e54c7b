"""A section is a module whose `run(bench)` yields blocks of Markdown. To add one, list it here."""

from chartgate_eval.bench.sections import policy, scan, search, sign_in, soak, start, tools

SECTIONS = {
    "search": search.run,
    "policy": policy.run,
    "tools": tools.run,
    "scan": scan.run,
    "sign-in": sign_in.run,
    "start": start.run,
    "soak": soak.run,
}
BY_DEFAULT = tuple(name for name in SECTIONS if name != "soak")
