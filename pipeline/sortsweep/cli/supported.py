"""Refuse a machine that sortsweep cannot work on. `make` runs this file before it installs."""

import platform
import sys

_SUPPORTED = "sortsweep runs on Linux, and on Macs with Apple Silicon."


def obstacle() -> "str | None":
    system = platform.system()
    if system == "Windows" or system.startswith(("CYGWIN", "MINGW", "MSYS")):
        return _SUPPORTED + " On Windows, install it inside WSL 2."
    if system == "Darwin" and platform.machine() != "arm64":
        return _SUPPORTED + (
            " This Python is built for Intel Macs, for which PyTorch makes no releases any more."
            " If the Mac has Apple Silicon, install a Python for arm64."
        )
    return None


if __name__ == "__main__":
    sys.exit(obstacle())
