from datetime import timedelta

import pytest

from clicktide.errors import UserError
from clicktide.settings import Settings, load_settings


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "settings.toml"
    config.write_text('app = "file"\nlateness = "2h"\nshards = 2\n[ctr]\npooling = false\n')
    monkeypatch.setenv("CLICKTIDE_APP", "variable")
    monkeypatch.setenv("CLICKTIDE_SHARDS", "3")
    settings = load_settings(config, ["click_window=90"], {"app": "flag", "broker": None})
    assert (settings.app, settings.shards, settings.ctr.pooling) == ("flag", 3, False)
    assert settings.lateness == timedelta(hours=2)
    assert settings.click_window == timedelta(seconds=90)
    assert settings.broker is Settings().broker


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("latenes=1h", "did you mean lateness"),
        ("lateness=soon", "such as 90s"),
        ("lateness", "NAME=VALUE"),
        ("shards=0", "from 1 to 256"),
        ("ctr.pooling=perhaps", "ctr.pooling"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(UserError, match=message):
        load_settings(changes=[change])


def test_an_entry_of_a_table_can_be_set(tmp_path):
    (config := tmp_path / "settings.toml").write_text('[input.columns]\nts = "at"\n')
    changes = ["input.columns.item=sku", "input.types.b.csv=click", "input.values.gender.1=male"]
    settings = load_settings(config, changes).input
    assert settings.columns == {"ts": "at", "item": "sku"}
    assert (settings.types, settings.values) == ({"b.csv": "click"}, {"gender": {"1": "male"}})
