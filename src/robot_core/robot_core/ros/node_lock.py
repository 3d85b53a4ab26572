"""Prevents a second instance of a robot's nodes on this machine, which would disarm the first."""

import os
from collections.abc import Iterable
from contextlib import ExitStack

from robot_core.process_lock import acquire_process_lock


def lock_nodes(namespace: str, node_names: Iterable[str]) -> ExitStack:
    """Lock the names in this DDS domain until the result is closed, or raise UserError."""
    domain_id = os.environ.get("ROS_DOMAIN_ID") or "0"
    with ExitStack() as stack:
        for name in node_names:
            error_message = (
                f"A robot is already running at {namespace} (its {name} node); end it first, or"
                " give this one another --namespace."
            )
            key = f"node {domain_id} {namespace} {name}"
            stack.enter_context(acquire_process_lock(key, error_message))
        return stack.pop_all()
