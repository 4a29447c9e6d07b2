import json
from itertools import count

import pytest

from tests.manifests import listing


@pytest.fixture
def saved(tmp_path):
    """Writes objects to a new file, and gives its path."""
    numbers = count()

    def save(*objects):
        path = tmp_path / f"objects-{next(numbers)}.json"
        path.write_text(json.dumps(listing(*objects), indent=1))
        return path

    return save
