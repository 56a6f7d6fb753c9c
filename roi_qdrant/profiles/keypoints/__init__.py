"""`keypoints`: says that this very thing is in a picture, and outlines it. See docs/keypoints.md."""

from roi_qdrant.profiles.keypoints.candidates import short_probe
from roi_qdrant.profiles.keypoints.profile import KeypointsProfile
from roi_qdrant.profiles.keypoints.verification import Match, verify
from roi_qdrant.profiles.keypoints.views import View

__all__ = ["KeypointsProfile", "Match", "View", "short_probe", "verify"]
