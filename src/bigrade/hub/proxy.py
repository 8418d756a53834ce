"""Installs the hub's proxy. The PyPI package of the same name stalls on slow requests."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from bigrade.models.errors import (
    ConfigurationError,
)

PACKAGE = "configurable-http-proxy"
VERSION = "5.1.0"  # later ones need a newer Node.js than Debian 12 and Ubuntu 24.04 have
MIN_NODE_VERSION = 18
NODE_INSTALL_HELP = (
    f"The hub's proxy needs Node.js {MIN_NODE_VERSION} or newer, with npm. "
    "Install them with one of\n"
    "  sudo apt-get install nodejs npm\n"
    "  sudo dnf install nodejs npm\n"
    "  conda install -c conda-forge nodejs   (needs no root)"
)


def ensure_proxy_command(log: Callable[[str], None] = print) -> list[str]:
    """Return the proxy's command line, installing it in the user's cache on first use."""
    node = shutil.which("node")
    if not node:
        raise ConfigurationError(NODE_INSTALL_HELP)
    version = subprocess.run([node, "--version"], capture_output=True, text=True, check=True).stdout
    if int(version.removeprefix("v").partition(".")[0]) < MIN_NODE_VERSION:
        raise ConfigurationError(f"{node} is version {version.strip()}. {NODE_INSTALL_HELP}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bigrade"
    cache.mkdir(parents=True, exist_ok=True)
    directory = cache / f"{PACKAGE}-{VERSION}"
    with FileLock(cache / "proxy.lock"):
        if not directory.exists():
            log(f"Installing the hub's proxy in {directory}")
            _install_proxy(cache / "partial-install").rename(directory)
    return [node, str(directory / "node_modules" / PACKAGE / "bin" / PACKAGE)]


def _install_proxy(directory: Path) -> Path:
    npm = shutil.which("npm")
    if not npm:
        raise ConfigurationError(NODE_INSTALL_HELP)
    shutil.rmtree(directory, ignore_errors=True)
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    command = [npm, "install", "--prefix", str(directory), *options, f"{PACKAGE}@{VERSION}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ConfigurationError(
            f"npm could not install {PACKAGE} {VERSION}:\n{result.stderr.strip()}"
        )
    return directory
