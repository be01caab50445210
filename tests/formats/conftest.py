import calendar
import json
import os
import zipfile
from pathlib import Path

import pytest


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Unpacks an archive of release_0_2/ into the working folder, and returns its `expected.json`.

    Files get back their times, which a run's `config.json` records of its data. The archives hold them in UTC.
    """
    monkeypatch.chdir(tmp_path)

    def unpack(name):
        with zipfile.ZipFile(Path(__file__).with_name("release_0_2") / f"{name}.zip") as archive:
            for member in archive.infolist():
                seconds = calendar.timegm(member.date_time)
                os.utime(archive.extract(member), (seconds, seconds))
        return json.loads(Path("expected.json").read_text())

    return unpack
