"""How a request reaches a model, and how the reply comes back."""

import sys

# httpx loads its own command line, with click, rich and pygments, whenever those are installed. That is most of its
# import time, and it treats this entry as "not installed".
sys.modules.setdefault("httpx._main", None)  # pyright: ignore[reportArgumentType]
