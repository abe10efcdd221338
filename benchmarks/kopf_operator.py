"""The same two jobs as a kopf operator that is written for speed.

Targets are found in indexes, so an event costs no read. Raw event handlers store no progress or last-seen
state on objects. Patches go out together over eight connections, and ask for metadata in reply. It writes no
Events, and takes none of Unstale's precautions against concurrent edits.
"""

import asyncio
import os
import ssl
from base64 import b64decode
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import aiohttp
import kopf
import orjson
import yaml

from benchmarks.patches import PATCH_TYPE, bundle_patch, input_digests, restart_patch
from unstale.contract.inputs import BUNDLE_KEY
from unstale.handlers.rollout.keys import INPUTS, ROLLOUT
from unstale.handlers.trust.keys import INJECT_TRUSTED_CA

CONNECTIONS = 8
MANAGED_BUNDLE = ("openshift-config-managed", "trusted-ca-bundle")


@kopf.on.login()
def login(**arguments: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: Any, **_: Any) -> None:
    settings.peering.standalone = True
    settings.posting.enabled = False
    settings.scanning.disabled = True
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(cadata=b64decode(cluster["certificate-authority-data"]).decode())
    memo.api = aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(limit=CONNECTIONS, ssl=tls, keepalive_timeout=600),
        headers={
            "Authorization": f"Bearer {user['token']}",
            "Content-Type": PATCH_TYPE,
            "Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
        },
        raise_for_status=True,
    )


@kopf.index("apps", "v1", "deployments", labels={ROLLOUT: "true"})
async def readers(body: kopf.Body, **_: Any) -> dict[tuple[str | None, str], Any]:
    """For each ConfigMap, the Deployments that read it and the digests that they have."""
    recorded = orjson.loads(body.meta.annotations.get(INPUTS, "{}")).get("inputs")
    return {
        (body.meta.namespace, entry["configMapRef"]["name"]): (body.meta.name, body.meta.uid, recorded)
        for container in body.spec["template"]["spec"]["containers"]
        for entry in container.get("envFrom", ())
        if "configMapRef" in entry
    }


@kopf.index("v1", "configmaps", labels={INJECT_TRUSTED_CA: "true"})
async def bundle_targets(body: kopf.Body, **_: Any) -> tuple[str | None, str | None, int]:
    return body.meta.namespace, body.meta.name, hash(body.get("data", {}).get(BUNDLE_KEY))


@kopf.on.event("v1", "configmaps")
async def follow(event: kopf.RawEvent, body: kopf.Body, memo: Any, **indexes: Any) -> None:
    if event["type"] == "DELETED":
        return
    namespace, name, data = body.meta.namespace, body.meta["name"], body.get("data", {})
    if deployments := indexes["readers"].get((namespace, name)):
        inputs = input_digests(name, data)
        restarts = (
            (
                f"/apis/apps/v1/namespaces/{namespace}/deployments/{target}",
                orjson.dumps(restart_patch(uid, inputs)),
            )
            for target, uid, recorded in deployments
            if recorded != inputs
        )
        await _patch_all(memo.api, restarts)
    if (namespace, name) == MANAGED_BUNDLE:
        patch, wanted = orjson.dumps(bundle_patch(data)), hash(data[BUNDLE_KEY])
        injections = (
            (f"/api/v1/namespaces/{place}/configmaps/{target}", patch)
            for place, target, held in indexes["bundle_targets"].get(None, ())
            if held != wanted
        )
        await _patch_all(memo.api, injections)


async def _patch_all(api: aiohttp.ClientSession, patches: Iterable[tuple[str, bytes]]) -> None:
    async def send(path: str, patch: bytes) -> None:
        async with api.patch(path, params={"fieldManager": "kopf"}, data=patch) as answer:
            await answer.read()

    done = await asyncio.gather(*(send(path, patch) for path, patch in patches))
    print(len(done), "targets updated", flush=True)
