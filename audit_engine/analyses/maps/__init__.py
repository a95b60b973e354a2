"""Attribution methods. Each maps one image to its positive evidence for one class."""

from collections.abc import Callable

from audit_engine.analyses.maps.base import Mapper
from audit_engine.analyses.maps.grad_cam import GradCam
from audit_engine.analyses.maps.integrated_gradients import IntegratedGradients
from audit_engine.analyses.maps.occlusion import Occlusion
from audit_engine.models.classifier import Classifier
from audit_engine.schema.settings import MapMethod

MAPPERS: dict[MapMethod, Callable[[Classifier], Mapper]] = {
    "grad_cam": GradCam,
    "integrated_gradients": IntegratedGradients,
    "occlusion": Occlusion,
}
