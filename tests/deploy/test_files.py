"""The deployment files against their schemas, and against the Compose stack that is really run."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import metadata, version

import kubernetes_validate
import pytest

from labelfront_workers.connection import QUIET
from tests.deploy import files
from tests.deploy.files import DEPLOY, ROOT

SECRETS = {name: f"secret-{name}" for name in files.SECRETS}
SERVICES = files.compose_services(SECRETS)
(CLUSTER,) = (item["spec"] for item in files.manifests() if item["kind"] == "RayCluster")
(API,) = (item["spec"] for item in files.manifests() if item["kind"] == "Deployment")
PODS = {"api": API["template"], "head": CLUSTER["headGroupSpec"]["template"]} | {
    group["groupName"]: group["template"] for group in CLUSTER["workerGroupSpecs"]
}


def needed(name):
    return files.tool(name) or pytest.skip(f"`{name}` is not installed")


def compose_config(variables):
    command = [needed("docker-compose"), "--file", DEPLOY / "compose.yaml"]
    command += ["--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_compose_file_follows_the_compose_schema():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    subprocess.run([*check, DEPLOY / "compose.yaml"], check=True)


def test_compose_itself_reads_the_commands_and_variables_that_the_cluster_tests_run():
    config = compose_config(SECRETS)
    assert not config.stderr
    theirs = json.loads(config.stdout.replace("$$", "$"))["services"]
    assert theirs.keys() == SERVICES.keys()
    for name, ours in SERVICES.items():
        assert (theirs[name].get("command") or []) == shlex.split(ours.get("command", ""))
        assert theirs[name]["environment"] == ours["environment"]
        assert theirs[name]["restart"] == "unless-stopped"
    published = {
        name: port["host_ip"]
        for name, service in theirs.items()
        for port in service.get("ports", [])
    }
    assert published == {"api": "127.0.0.1"}


@pytest.mark.parametrize("missing", files.SECRETS)
def test_no_secret_has_a_default(missing):
    config = compose_config(SECRETS | {missing: ""})
    assert config.returncode
    assert missing in config.stderr


def test_kubernetes_resources_follow_their_schemas():
    # A RayCluster's pod templates are Kubernetes' own, so they are checked as such.
    head = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "pod"}}
    resources = [item for item in files.manifests() if item["kind"] != "RayCluster"]
    for resource in [*resources, *(head | {"template": pod} for pod in PODS.values())]:
        kubernetes_validate.validate(resource, "1.34", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(head | {"template": {"spek": {}}}, "1.34", strict=True)


@pytest.mark.parametrize("pod", PODS)
def test_every_pod_has_probes_and_limits_and_no_root(pod):
    (container,) = PODS[pod]["spec"]["containers"]
    assert {"startupProbe", "readinessProbe", "livenessProbe"} <= container.keys()
    assert container["resources"]["limits"]["memory"]
    assert container["securityContext"]["runAsNonRoot"]


def test_kuberay_is_told_the_version_of_ray_and_to_ask_for_a_token():
    assert CLUSTER["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]
    assert CLUSTER["authOptions"] == {"mode": "token"}


def test_a_worker_pod_has_room_for_its_tasks_its_object_store_and_ray():
    (group,) = (each for each in CLUSTER["workerGroupSpecs"] if each["groupName"] == "worker")
    given = sum(int(group["rayStartParams"][name]) for name in ("memory", "object-store-memory"))
    (container,) = PODS["worker"]["spec"]["containers"]
    assert given + 2**30 <= int(container["resources"]["limits"]["memory"].removesuffix("Gi")) << 30


def test_the_versions_of_python_end_where_rays_do():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    minors = re.findall(r"Python :: 3\.(\d+)", " ".join(metadata("ray").get_all("Classifier")))
    beyond = max(map(int, minors)) + 1
    assert project["requires-python"].endswith(f",<3.{beyond}")
    assert f"< (3, {beyond})" in (ROOT / "Makefile").read_text()


def test_kuberay_replaces_the_pods_when_the_image_changes():
    assert CLUSTER["upgradeStrategy"] == {"type": "Recreate"}


def test_systemd_accepts_the_units():
    units = sorted((DEPLOY / "systemd").glob("*.service"))
    check = subprocess.run([needed("systemd-analyze"), "verify", *units], capture_output=True)
    assert check.returncode == 0
    assert b"labelfront" not in check.stderr


def calls(script):
    """A script's `ray` and `labelfront` commands, without what depends on the site."""
    script = re.sub(r"\$RAY_ADDRESS|\$RAY_HEAD:6379", "ray-head:6379", script)
    script = re.sub(r"\$RAY_HEAD|\$\(hostname -i\)", "ray-head", script)
    script = re.sub(r" --num-cpus=[1-9]\d*", "", script)
    return [call.strip() for call in re.findall(r"(?:ray start|labelfront) [^&']+", script)]


@pytest.mark.parametrize("role", ["api", "runner", "ray-head", "ray-worker"])
def test_systemd_runs_what_compose_runs(role):
    assert calls(files.unit_command(role)) == calls(SERVICES[role]["command"]) != []


@pytest.mark.parametrize("role", ["api", "runner"])
def test_kubernetes_runs_what_compose_runs(role):
    (container,) = PODS[role]["spec"]["containers"]
    script = " ".join(container["command"] + container.get("args", []))
    assert calls(script) == calls(SERVICES[role]["command"]) != []


def test_ray_is_as_quiet_in_the_image_and_on_plain_hosts_as_it_is_embedded():
    image = {k: v for k, v in files.image_environment().items() if k.startswith("RAY_")}
    text = (DEPLOY / "systemd" / "common.env").read_text()
    assert dict(re.findall(r"^(RAY_\w+)=(.*)", text, re.MULTILINE)) == image
    assert image.items() >= (QUIET | {"RAY_AUTH_MODE": "token"}).items()


def test_the_image_is_built_from_all_that_the_wheel_needs_and_runs_without_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    sources = {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    sent = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(sent) == sources | {package.split("/")[0] for package in packages}
    assert project["project"]["optional-dependencies"]["cluster"][0].startswith("ray[default]")
    assert SERVICES["api"]["image"] == f"labelfront:{project['project']['version']}"
    assert int(*files.dockerfile("USER")) > 0
