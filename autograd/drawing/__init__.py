"""Pictures of a graph, and the chain rule written out.

A picture is made in stages: `graph` copies the numbers, `steps` folds neurons and losses, `scene`
chooses boxes and links, `layout` places them, and `svg`, `dot` or `walk` writes them out.
"""

from autograd.drawing.chain_rule import explain
from autograd.drawing.picture import Drawing, draw

__all__ = ["Drawing", "draw", "explain"]
