"""Can this text model's explanation be believed?

The names in `__all__` are the public interface. Everything behind an underscore may change.
"""

import lazy_loader

__version__ = "0.1.0"

# Torch takes seconds to import, so each name in __init__.pyi is loaded on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
