"""`snakemake`, for `warm.run`: its fork server is a fork of this process, and not a new one."""

import logging
import os
import sys

from snakemake.cli import main

from pipeline_lib.engine import fork_server
from pipeline_lib.engine.runner import SERVER_VARIABLE

with fork_server.listen() as listener:
    address, (reading, writing) = listener.getsockname(), os.pipe()
    if not os.fork():
        try:
            os.close(writing)
            sys.stdin = os.fdopen(reading)
            fork_server.serve(listener)
        finally:
            os._exit(0)

fork_server.start = lambda hide_gpus: os.environ.update({SERVER_VARIABLE: address})
try:
    main()
finally:
    logging.shutdown()
