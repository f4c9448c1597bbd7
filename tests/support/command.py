"""The command, run in this process."""

from typer.testing import CliRunner

from lludp.cli import app


def lludp_command(*arguments, status=0, **more):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **more)
    assert result.exit_code in (status if isinstance(status, tuple) else [status]), result.output
    return result
