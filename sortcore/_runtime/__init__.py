"""What every sorter needs from PyTorch and the machine: settings, devices and autograd."""
