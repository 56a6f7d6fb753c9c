"""The `words` part: what holds this kind of thing?"""

from roi_qdrant.profiles.words.profile import WordsProfile as WordsProfile
