"""Every click model, by name."""

from clicktide_core.clickmodels.browsing import Bbm, Pbm, Ubm
from clicktide_core.clickmodels.model import ClickModel

MODELS: dict[str, type[ClickModel]] = {model.name: model for model in (Pbm, Ubm, Bbm)}
