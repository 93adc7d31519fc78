"""Every click model, by name."""

from clicktide_core.clickmodels.browsing import Bbm, Pbm, Ubm
from clicktide_core.clickmodels.cascades import Cascade, Ccm, Dbn, Dcm
from clicktide_core.clickmodels.logistic import Gcm, Sum
from clicktide_core.clickmodels.model import ClickModel
from clicktide_core.clickmodels.nonlinear import Nonlinear

MODELS: dict[str, type[ClickModel]] = {
    model.name: model for model in (Pbm, Cascade, Dcm, Ubm, Bbm, Dbn, Ccm, Gcm, Sum, Nonlinear)
}
