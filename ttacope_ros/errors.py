"""What ends a node."""


class NodeFailure(Exception):
    """The node cannot go on. The message is one line that says why."""
