"""`chartgate policy serve` refusing to start. tests/containers runs it with a sidecar."""

import pytest
from click.testing import CliRunner

from chartgate.cli import main


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (None, "Cannot read --token-file"),
        ("\n", "fewer than 16"),
        ("a-token-that-is-long-enough\r\n", "site.rego"),
    ],
)
def test_it_serves_neither_without_a_token_nor_broken_rules(site, tmp_path, monkeypatch, token, cause):
    monkeypatch.setattr("chartgate.cli.policy.start_logging", lambda: None)
    monkeypatch.setenv("CHARTGATE_POLICY_DIR", site("deny_query contains if {"))
    if token:
        (tmp_path / "token").write_text(token)

    result = CliRunner().invoke(main, ["policy", "serve", "--http=0", f"--token-file={tmp_path / 'token'}"])

    assert result.exit_code == 1
    assert cause in result.stderr
