"""A stand-in for the ``java`` command, for failures that the real one cannot give on demand."""

import sys
import textwrap


def install_fake_java(home, body, version="1.8.0_412"):
    """Write ``home/bin/java``, which reports ``version`` and otherwise runs the Python ``body``."""
    java = home / "bin" / "java"
    java.parent.mkdir(parents=True)
    java.write_text(
        f"#!{sys.executable} -IS\n"
        "import json, os, signal, sys, time\n"
        "if '-version' in sys.argv:\n"
        f"    print('openjdk version \"{version}\"', file=sys.stderr)\n"
        "    sys.exit()\n" + textwrap.dedent(body)
    )
    java.chmod(0o755)
    return java
