import os
import zlib

import pytest
from models import reseed


@pytest.fixture(autouse=True)
def seeded(request):
    """Each test has numbers of its own, which TOSAJIT_TEST_SEED changes."""
    reseed([zlib.crc32(request.node.name.encode()), int(os.environ.get("TOSAJIT_TEST_SEED", "0"))])
