import base64
import gzip

import pytest
import yaml
from hypothesis import given

from tests.unit.formats.support import misshapen, quick, refusal
from unstale.formats import ignition
from unstale.formats.ignition import (
    DropIn,
    File,
    config_files,
    ignition_config,
    machine_config,
    render_manifest,
)

FILE = File("/etc/a", b"hi\n", 0o600)
DROP_IN = DropIn("crio.service", "20-a.conf", "[Service]\nNice=1\n")
DROP_IN_PATH = "/etc/systemd/system/crio.service.d/20-a.conf"
SOURCE = "data:text/plain;charset=utf-8;base64,aGkK"
MANIFEST = """\
{
  "apiVersion": "machineconfiguration.openshift.io/v1",
  "kind": "MachineConfig",
  "metadata": {
    "labels": {
      "machineconfiguration.openshift.io/role": "worker"
    },
    "name": "99-a"
  },
  "spec": {
    "config": {
      "ignition": {
        "version": "3.2.0"
      },
      "storage": {
        "files": [
          {
            "contents": {
              "compression": "",
              "source": "data:text/plain;charset=utf-8;base64,aGkK"
            },
            "mode": 384,
            "overwrite": true,
            "path": "/etc/a"
          }
        ]
      }
    }
  }
}
"""


def zipped(content):
    return {
        "source": "data:;base64," + base64.b64encode(gzip.compress(content)).decode(),
        "compression": "gzip",
    }


def test_the_manifest_never_changes_since_that_would_reboot_nodes():
    obj = machine_config("99-a", "worker", ignition_config("3.2.0", [FILE]))
    assert render_manifest(obj) == MANIFEST
    assert yaml.safe_load(MANIFEST) == obj


def test_version_2_names_the_filesystem_and_enables_no_unit():
    assert ignition_config("2.2.0", [FILE], [DROP_IN]) == {
        "ignition": {"version": "2.2.0"},
        "storage": {
            "files": [{"filesystem": "root", "path": "/etc/a", "mode": 384, "contents": {"source": SOURCE}}]
        },
        "systemd": {
            "units": [
                {"name": "crio.service", "dropins": [{"name": "20-a.conf", "contents": DROP_IN.content}]}
            ]
        },
    }


@pytest.mark.parametrize("version", ["2.2.0", "3.2.0"])
def test_order_is_irrelevant_and_contents_read_back(version):
    files = [FILE, File("/etc/b", b"", 0o644)]
    drop_ins = [DROP_IN, DropIn("crio.service", "10-b.conf", "[Unit]\n")]
    config = ignition_config(version, files, drop_ins)
    assert config == ignition_config(version, files[::-1], drop_ins[::-1])
    assert len(config["systemd"]["units"]) == 1
    assert config_files(config) == {
        "/etc/a": b"hi\n",
        "/etc/b": b"",
        DROP_IN_PATH: DROP_IN.content.encode(),
        "/etc/systemd/system/crio.service.d/10-b.conf": b"[Unit]\n",
    }


def test_too_much_content_is_refused():
    large = File("/a", bytes(ignition.MAX_CONTENT_BYTES + 1), 0)
    assert "1048577 bytes" in refusal(ignition_config, "3.2.0", [large])


def test_bad_roles_are_refused():
    assert "role" in refusal(machine_config, "a", "", {})


def test_foreign_configs_are_decoded_where_possible():
    contents = {
        "/percent": {"source": "data:,a%20b+%0A"},
        "/zipped": zipped(b"small"),
        "/huge": zipped(bytes(ignition.MAX_DECODED_BYTES + 2)),
        "/remote": {"source": "https://example.test/a"},
        "/broken": {"source": "data:;base64,***"},
    }
    config = {
        "storage": {"files": [{"path": path, "contents": value} for path, value in contents.items()]},
        "systemd": {"units": [{"name": "a.service", "contents": "[Unit]"}]},
    }
    assert config_files(config) == {
        "/percent": b"a b+\n",
        "/zipped": b"small",
        "/etc/systemd/system/a.service": b"[Unit]",
    }


@quick
@given(misshapen(ignition_config("3.2.0", [FILE], [DROP_IN])))
def test_any_config_can_be_listed(config):
    assert all(isinstance(content, bytes) for content in config_files(config).values())
