"""usage: python -m glowpy.ort (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]

Runs a Python program with glowpy in the place of ONNX Runtime, in its child processes too.
"""

import os
import sys

from glowpy.ort.installing import STAND_IN


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STAND_IN, os.getenv("PYTHONPATH")]))
    # Python itself starts the program, so its arguments, path and tracebacks are the usual ones.
    ours = sys.orig_argv[1 : -len(arguments)]
    flags = ours[:-2] if ours[-2:-1] == ["-m"] else ours[:-1]
    if sys.flags.ignore_environment:
        sys.exit("python -m glowpy.ort needs PYTHONPATH: drop -E and -I, or call ort.install()")
    os.execv(sys.executable, [sys.executable, *flags, *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
