"""The files under `deploy/`, read as Docker, Compose and systemd would read them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
SECRETS = ("LABELFRONT_TOKEN", "POSTGRES_PASSWORD", "RAY_AUTH_TOKEN", "S3_SECRET")


def tool(name):
    """A program on the PATH or in `$LABELFRONT_TEST_TOOLS/bin`. None if absent."""
    extra = os.environ.get("LABELFRONT_TEST_TOOLS")
    return (extra and shutil.which(name, path=Path(extra, "bin"))) or shutil.which(name)


def dockerfile(instruction):
    """What follows each use of an instruction."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{instruction} +(.*)", text, re.MULTILINE)


def image_environment():
    return dict(word.split("=", 1) for line in dockerfile("ENV") for word in shlex.split(line))


def compile_as_the_image_does(cache=None):
    """Run that step of the Dockerfile, and return the variables under which its kernels are found.

    Without `cache`, they go beside the checkout's sources.
    """
    (step,) = (step for step in dockerfile("RUN") if "warmup" in step)
    variables = {"LABELFRONT_PORTABLE_KERNELS": image_environment()["LABELFRONT_PORTABLE_KERNELS"]}
    variables["NUMBA_CACHE_DIR"] = str(cache or "")
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(step, shell=True, cwd=ROOT, env=os.environ | variables | path, check=True)
    return variables


def compose_services(variables):
    """The Compose file's services, with `variables` in place of `.env`."""

    def value(match):
        name, operator, default = match.groups()
        if name is None:
            return "$"
        return variables[name] if operator == "?" else variables.get(name, default)

    def fill(node):
        if isinstance(node, dict):
            return {key: fill(item) for key, item in node.items()}
        if isinstance(node, list):
            return [fill(item) for item in node]
        if isinstance(node, str):
            return re.sub(r"\$\$|\$\{(\w+):([-?])(.*?)\}", value, node)
        return node

    return fill(yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"])


def manifests():
    """The Kubernetes resources."""
    folder = DEPLOY / "kubernetes"
    names = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    return [item for name in names for item in yaml.safe_load_all((folder / name).read_text())]


def unit_command(role):
    """The shell script that a systemd unit runs."""
    text = (DEPLOY / "systemd" / f"labelfront-{role}.service").read_text()
    (line,) = re.findall(r"^ExecStart=(.*)", text, re.MULTILINE)
    return shlex.split(line)[-1].replace("$$", "$")
