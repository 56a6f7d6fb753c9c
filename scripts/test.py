"""Install all that the tests need, and run them. Arguments go to pytest."""

import os
import sys

from environment import install, python

install("dev")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core runs tests, and idle BLAS threads spin
python("-m", "pytest", "--numprocesses", "auto", "--maxprocesses", "4", "--dist", "loadfile", *sys.argv[1:])
