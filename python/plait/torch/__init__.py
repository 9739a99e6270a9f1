"""Importing this registers the backend "plait" with torch.distributed.

torch does so itself, unless TORCH_DEVICE_BACKEND_AUTOLOAD=0 forbids it.
"""

from plait._autoload import register as _register

_register()
