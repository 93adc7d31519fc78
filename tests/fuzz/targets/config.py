from clicktide.logs.decode import Decoder
from clicktide.settings import load_settings

SEEDS = [
    b'app = "shop"\nlateness = "2h"\nshards = 2\n[ctr]\npooling = false\n',
    b'[input]\nencoding = "cp1252"\ncategories = ["zip"]\ntypes = {clicks = "click"}\n'
    b'[input.values.gender]\n1 = "female"\n[input.events.view]\nwhen = {event = ["a", "b"]}\n'
    b'items = "hits.id"\nfeatures = {age = "who.age"}\n',
]


def run(data, folder):
    (path := folder / "settings.toml").write_bytes(data)
    Decoder(load_settings(path).input)
