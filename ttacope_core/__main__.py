"""`python -m ttacope_core` is the `ttacope` command."""

import sys

from ttacope_core.cli import main

sys.exit(main())
