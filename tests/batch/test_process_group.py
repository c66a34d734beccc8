import os
import subprocess
import sys

import pytest

# One process stands for two. Loading a model imports much of PyTorch while the group exists.
JOB = """
from pathlib import Path
from torch import distributed
from hf_hierzs.batch.processes import launched_processes

def print_threads():
    print(sum("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm")))

join = distributed.init_process_group
distributed.init_process_group = lambda backend, timeout: join(backend, None, timeout, 1, 0, distributed.HashStore())
with launched_processes():
    import hf_hierzs.classifier
    print_threads()
print_threads()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The threads are counted in /proc.")
def test_no_thread_of_the_process_group_outlives_the_job():
    env = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    during, after = map(int, subprocess.check_output([sys.executable, "-c", JOB], env=env).split())
    assert during > after == 0
