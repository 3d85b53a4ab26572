"""The camera node, imitation learning, and the controllers that drive corridors."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imitation_driver.baselines.segmentation.inference import FloorSegmenter
    from imitation_driver.policy.inference import Policy

__all__ = ["FloorSegmenter", "Policy"]

_MODULES = {"FloorSegmenter": "baselines.segmentation.inference", "Policy": "policy.inference"}


def __getattr__(name: str) -> Any:
    """Import a public class on first use, because it loads OpenCV and LiteRT."""
    if name not in _MODULES:
        raise AttributeError(name)
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
