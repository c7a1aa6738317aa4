import sys

from symfam.cli import main

sys.exit(main())
