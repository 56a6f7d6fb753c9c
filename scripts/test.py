"""Install all that the tests need, and run them. Arguments go to pytest."""

import sys

from environment import install, python

install("dev")
python("-m", "pytest", "--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadfile", *sys.argv[1:])
