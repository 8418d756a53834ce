"""Runs JupyterLab on loopback with isolated settings, and drives a notebook in it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat

START_UP_TIMEOUT_MS = 300_000  # JupyterLab is slow to start on a loaded machine
SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},  # follows the browser's
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
}


@contextmanager
def serve_jupyterlab(root):
    """Serve the directory `root`, and yield a function that maps a path in it to its URL."""
    home = root / ".jupyter"
    for plugin, settings in SETTINGS.items():
        file = home / "lab/user-settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))
    directory_variables = [
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "IPYTHONDIR",
    ]
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"),
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    environment = (
        os.environ | dict.fromkeys(directory_variables, str(home)) | {"OMP_NUM_THREADS": "1"}
    )
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, cwd=root, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not (home / f"jpserver-{server.pid}-open.html").exists():
                is_running = server.poll() is None and time.monotonic() < deadline
                assert is_running, (home / "log").read_text()
                time.sleep(0.1)
            info = json.loads((home / f"jpserver-{server.pid}.json").read_text())
            yield lambda path: f"{info['url']}lab/tree/{path}?token={info['token']}"
        finally:
            server.terminate()


def write_notebook(path, sources):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


def open_notebook(page, url):
    page.goto(url, timeout=START_UP_TIMEOUT_MS)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'",
        timeout=START_UP_TIMEOUT_MS,
    )
    page.evaluate("jupyterapp.shell.collapseLeft()")


def run_cell(page, index, source=None):
    """Run the cell at `index`, first replacing its text with `source` if that is given."""
    page.evaluate(
        """async ([index, source]) => {
            const notebook = jupyterapp.shell.currentWidget.content;
            notebook.activeCellIndex = index;
            if (source) notebook.activeCell.model.sharedModel.setSource(source);
            await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        [index, source],
    )
