"""R's opera, if it is installed."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def opera_version():
    if shutil.which("Rscript") is None:
        return None
    asked = ["Rscript", "-e", 'cat(format(packageVersion("opera")))']
    return subprocess.run(asked, capture_output=True, text=True, check=False).stdout or None


def opera_seconds(x, y, model, rate=None):
    """The time that opera takes on the same arrays, or None without it. Start-up and loading are left out."""
    if opera_version() is None:
        return None
    shape = x.shape if x.ndim == 3 else (1, *x.shape)
    with tempfile.NamedTemporaryFile() as file:
        file.write(y.tobytes() + x.tobytes())
        file.flush()
        script = Path(__file__).with_name("opera.R")
        command = ["Rscript", script, file.name, *map(str, shape), model, str(rate or "NA")]
        return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
