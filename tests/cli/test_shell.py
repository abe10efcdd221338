"""The installed programs, as a shell and kubectl meet them."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.cli.terminal import run
from unstale.local import samples
from unstale.local.children import reserved_port

PROGRAMS = Path(sys.executable).parent


@pytest.fixture
def shell(plane, home):
    kept = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    path = os.pathsep.join([str(PROGRAMS), str(plane.programs), os.environ["PATH"]])
    return kept | {
        "PATH": path,
        "KUBECONFIG": str(plane.kubeconfig),
        "UNSTALE_HOME_NAMESPACE": home,
        "TERM": "xterm",
    }


def output_of(command, environment):
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


def test_it_is_a_kubectl_plugin(shell, team):
    assert run("--version").stdout.startswith("unstale 0.")
    assert output_of(["kubectl", "unstale", "check", "-n", team], shell).startswith("Nothing has opted in")


def test_bash_completes_commands_and_the_names_of_objects(shell, admin, team):
    admin.create(samples.config_map(team, "settings"))
    script = f"""
        eval "$(_UNSTALE_COMPLETE=bash_source unstale)"
        COMP_WORDS=(unstale explain -n {team} cm/se)
        COMP_CWORD=4
        _unstale_completion unstale
        echo "${{COMPREPLY[*]}}"
    """
    assert output_of(["bash", "-c", script], shell).splitlines() == ["cm/settings"]
    typed = {"_UNSTALE_COMPLETE": "bash_complete", "COMP_WORDS": "unstale exp", "COMP_CWORD": "1"}
    assert run(prog_name="unstale", env=typed).stdout == "plain,explain\n"


@pytest.mark.parametrize(("settings", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal_unless_no_color(shell, admin, team, settings, coloured):
    admin.create(samples.config_map(team, "broken", labels={"unstale.dev/inject-bundle": "none"}))
    ours, theirs = pty.openpty()
    with subprocess.Popen(["unstale", "check"], env=shell | settings, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"refused" in shown
    assert (b"31mrefused" in shown) == coloured


def test_serve_imports_no_rich():
    script = """if True:
        import sys
        from unstale.cli.main import main
        main(["serve", "--help"], standalone_mode=False)
        import unstale.server.process, unstale.server.worker
        print("flask" in sys.modules, "rich" in sys.modules)
    """
    assert output_of([sys.executable, "-c", script], os.environ).splitlines()[-1] == "True False"


@pytest.mark.parametrize("command", [["check"], ["explain", "cm/x"], ["replay", "--local", "--all"]])
def test_an_unreachable_cluster_or_expired_login_is_one_line(plane, tmp_path, monkeypatch, command):
    monkeypatch.setattr("unstale.cluster.api.RETRY_SECONDS", 0)
    path = tmp_path / "kubeconfig"

    def error_with(section, **changes):
        config = yaml.safe_load(plane.kubeconfig.read_text())
        config[f"{section}s"][0][section].update(changes)
        path.write_text(yaml.safe_dump(config))
        result = run(*command, "--kubeconfig", path)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr

    assert error_with("user", token="expired").endswith("the login may have expired\n")
    with reserved_port() as port:
        address = f"https://127.0.0.1:{port}"
        assert error_with("cluster", server=address) == f"error: cannot reach {address}: Connection refused\n"
