"""alloyloop runs an alloy-discovery campaign. Start from `Campaign`."""

from typing import TYPE_CHECKING, Any

from alloyloop.domain.errors import Refusal

if TYPE_CHECKING:
    from alloyloop.campaign import Campaign

__all__ = ["Campaign", "Refusal"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `alloyloop --help` loads no numerics.
    if name == "Campaign":
        from alloyloop.campaign import Campaign

        return Campaign
    raise AttributeError(f"module 'alloyloop' has no attribute {name!r}")
