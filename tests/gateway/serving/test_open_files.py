import resource
import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
from gateway.serving import open_files
resource.setrlimit(resource.RLIMIT_NOFILE, (64, int(sys.argv[1])))
open_files.raise_limit()
print(*resource.getrlimit(resource.RLIMIT_NOFILE))
"""


@pytest.mark.parametrize("hard", [64, min(1000, resource.getrlimit(resource.RLIMIT_NOFILE)[0])])
def test_the_soft_limit_rises_to_the_hard_one(hard):
    said = subprocess.check_output([sys.executable, "-c", SCRIPT, str(hard)], text=True)
    assert said.split() == [str(hard)] * 2
