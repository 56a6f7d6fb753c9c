"""The `semantic` part: what holds this kind of thing?"""

from roi_qdrant.profiles.semantic.profile import SemanticProfile as SemanticProfile
