"""The views that add features to the linear view's, by the name that a model file knows."""

from labelfront_runtime.views.additive import AdditiveMap
from labelfront_runtime.views.base import FeatureMap
from labelfront_runtime.views.characters import CharacterMap
from labelfront_runtime.views.encoder import EncoderMap
from labelfront_runtime.views.kernel import KernelMap
from labelfront_runtime.views.names import NameMap
from labelfront_runtime.views.rates import RateMap

FEATURE_MAPS: dict[str, type[FeatureMap]] = {
    kind.view: kind for kind in (AdditiveMap, KernelMap, RateMap, CharacterMap, NameMap, EncoderMap)
}
