"""Real Helm, and what it makes of the chart."""

import json
import subprocess

import yaml

from tests.support.install import ROOT
from tests.support.programs import HELM
from unstale.local.programs import find_programs
from unstale.model.marks import DEFAULT_HOME

CHART = ROOT / "charts/unstale"


class HelmError(Exception):
    pass


def helm(*arguments, values=None):
    """Its output. Without `--kubeconfig` it finds no cluster, since the tests point KUBECONFIG at nothing."""
    command = [find_programs(HELM) / "helm", *arguments, *(["-f", "-"] if values else [])]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if done.returncode:
        raise HelmError(done.stdout + done.stderr)
    return done.stdout


def render(values=None, home=DEFAULT_HOME, *flags, chart=CHART):
    text = helm("template", "unstale", chart, "--namespace", home, *flags, values=values)
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
