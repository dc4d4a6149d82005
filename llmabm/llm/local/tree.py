"""A prefix tree of tokens that keeps each token's attention keys and values, under a memory cap."""

from collections import OrderedDict

import torch

from llmabm.llm.local.chat import Tokens


class Node:
    """One token at one place in a text. ``state`` is [layer, key or value, head, dimension], once computed."""

    __slots__ = ("children", "parent", "position", "state", "token")

    def __init__(self, token: int, parent: "Node | None") -> None:
        self.token, self.parent = token, parent
        self.position: int = parent.position + 1 if parent else -1
        self.children: dict[int, Node] = {}
        self.state: torch.Tensor | None = None


class PrefixTree:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.token_bytes = 0
        self._root = Node(-1, None)
        self._by_age: OrderedDict[Node, None] = OrderedDict()

    def __len__(self) -> int:
        return len(self._by_age)

    def path(self, tokens: Tokens) -> list[Node]:
        """The nodes that spell ``tokens``, made where they are new."""
        node, nodes = self._root, []
        for token in tokens:
            if token not in node.children:
                node.children[token] = Node(token, node)
            node = node.children[token]
            nodes.append(node)
        for node in reversed(nodes):  # A parent stays younger than its children, so the oldest node is a leaf.
            self._by_age[node] = None
            self._by_age.move_to_end(node)
        return nodes

    def trim(self) -> None:
        """Forget the tokens used longest ago, down to the cap."""
        while len(self._by_age) * self.token_bytes > self.max_bytes:
            node, _ = self._by_age.popitem(last=False)
            if node.parent:
                del node.parent.children[node.token]
