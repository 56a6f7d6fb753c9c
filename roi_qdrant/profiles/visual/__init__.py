"""The `visual` part: what looks like this?"""

from roi_qdrant.profiles.visual.profile import VisualProfile as VisualProfile
