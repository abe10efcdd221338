"""The architecture page's example is put into a copy of the package, and is then a function like any other."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import unstale
from tests.support.posting import post
from unstale.formats.events import SWEEP
from unstale.local import processes
from unstale.local.children import clean_environment
from unstale.local.samples import config_map
from unstale.local.waiting import wait_for

PAGE = Path(__file__).parents[2] / "docs/develop/functions.md"


def test_one_file_makes_a_function(plane, world, terminal, team, tmp_path):
    package = shutil.copytree(Path(unstale.__file__).parent, tmp_path / "unstale")
    (package / "handlers/defaults.py").write_text(
        re.search(r"```python\n(.*?)```", PAGE.read_text(), re.S)[1]
    )
    env = {"PYTHONPATH": str(tmp_path)}

    def ask(*arguments):
        command = [sys.executable, "-m", "unstale", *arguments, "-o", "json", *terminal.options]
        done = subprocess.run(command, env=clean_environment() | env, capture_output=True, check=False)
        return done.returncode, json.loads(done.stdout)

    # With no other function on, ConfigMaps are watched for this one's sake alone.
    world.policy(functions="defaults")
    source = world.admin.create(config_map(team, "defaults", {"region": "eu"}))
    target = world.admin.create(
        config_map(team, "app", {"own": "1"}, labels={"unstale.dev/defaults": "true"})
    )
    code, answer = ask("check")
    [row] = answer["targets"]
    assert (code, row["function"], row["cause"], row["warnings"]) == (1, "defaults", "key region differs", [])

    with processes.serve(plane.kubeconfig, world.home, env=env) as server:
        assert post(server.url, SWEEP).status == 200
        assert world.data(target) == {"own": "1", "region": "eu"}
        with processes.watch(plane.kubeconfig, world.home, server.url, env=env):
            for region in ("us", "ap"):
                world.admin.patch(source, {"data": {"region": region}})
                wait_for(lambda: world.data(target)["region"] == region, "the target to follow")  # noqa: B023

    code, answer = ask("explain", f"configmap/{team}/defaults")
    assert [(each["target"]["name"], each["state"]) for each in answer["links"]] == [("app", "fresh")]
