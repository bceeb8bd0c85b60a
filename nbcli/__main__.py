"""The `nb` command's process: how it starts and how it ends."""

import gc
import os
import sys

from nbcli.delivery import safety_net


def main() -> None:
    # nb spreads its work over processes, so BLAS threads would only slow the start. One thread
    # also makes a fit come out the same on any number of cores.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Imports make many objects and no garbage, and nb's own data has few cycles.
    gc.set_threshold(1_000_000, 20, 50)

    # All output is flushed by now, and tearing down the interpreter would take a tenth of the
    # time that one message does.
    os._exit(safety_net.guarded(_run) if safety_net.is_filtering(sys.argv[1:]) else _run())


def _run() -> int:
    from nbcli.cli import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    main()
