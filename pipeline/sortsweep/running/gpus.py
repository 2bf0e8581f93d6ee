"""Whether torch can train on this machine's GPUs, and what to do if it cannot."""

import os
import re
import sys
import warnings

_INSTALL = "as pytorch.org/get-started describes"


def gpus_are_off() -> bool:
    """The trainer uses CUDA alone, which no Mac has and `CUDA_VISIBLE_DEVICES` can turn off."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return sys.platform == "darwin" or (visible is not None and visible.strip()[:1] in ("", "-"))


def visible_cards() -> list[str]:
    """For each GPU that torch sees, the value of `CUDA_VISIBLE_DEVICES` that picks it."""
    import torch

    count, named = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else list(map(str, range(count)))


def gpu_problem() -> str | None:
    """Why torch cannot use a GPU here, and the remedy. None if it can. It takes no GPU memory."""
    if sys.platform == "darwin":
        return "Training uses CUDA GPUs only, and a Mac has none."
    if gpus_are_off():
        return "CUDA_VISIBLE_DEVICES hides every GPU."
    import torch

    name, cuda = f"torch {torch.__version__}", torch.version.cuda
    if cuda is None and torch.version.hip is None:
        return f"The installed {name} is built without CUDA. Install a CUDA build, {_INSTALL}."
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's own are long, and say less than ours
        if not torch.cuda.is_available():
            return _driver_problem(name, cuda)
        cards = range(torch.cuda.device_count()) if cuda else ()
        built_for = torch.cuda.get_arch_list()
        for card in cards:
            major, minor = torch.cuda.get_device_capability(card)
            if built_for and not any(_runs_on(code, major, minor) for code in built_for):
                return (
                    f"The {torch.cuda.get_device_name(card)} is an sm_{major}{minor} card, and "
                    f"{name} is built for {', '.join(built_for)}. Install a build of torch that "
                    f"includes this card (CUDA 12.6 for cards below sm_75), {_INSTALL}, or hide "
                    "the card with CUDA_VISIBLE_DEVICES."
                )
    return None


def cuda_is_broken(error: BaseException) -> bool:
    """After a device-side assert or an illegal address, every CUDA call of a process fails."""
    torch = sys.modules.get("torch")
    if torch and isinstance(error, torch.AcceleratorError):
        return True
    try:
        # Such an error may also surface under another name, as one of cuBLAS, cuDNN or Triton.
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def _driver_problem(name: str, cuda: str | None) -> str:
    if cuda is None:
        return f"The installed {name} is built for ROCm, and finds no GPU that it can use."
    remedy = "Install a newer NVIDIA driver"
    if cuda.startswith("13."):
        remedy = f"Install NVIDIA driver 580 or later, or torch for CUDA 12.6, {_INSTALL}"
    return f"The installed {name} is built for CUDA {cuda}, and finds no driver for it. {remedy}."


def _runs_on(code: str, major: int, minor: int) -> bool:
    """Machine code (sm_80) runs on later cards of its family, and PTX on all later cards."""
    built = divmod(int(re.sub(r"\D", "", code)), 10)
    return built <= (major, minor) and (code.startswith("compute") or built[0] == major)
