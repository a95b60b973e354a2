import pytest

from audit_engine.cli.main import main


@pytest.fixture
def cuecheck(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capsys.readouterr()

    return run
