"""The encoder view: a pretrained model's vectors, which know words that the training rows lack."""

import numpy as np

from labelfront.views.base import Layout, Survey, View
from labelfront.views.recipes import SMOOTH, Family
from labelfront_runtime.views.base import FeatureMap
from labelfront_runtime.views.encoder import EncoderMap


class Encoded(View):
    name = "encoder"
    on_shortlists = True
    on_trial = False
    needs = "a text column"

    def suits(self, survey: Survey) -> bool:
        return False  # only the parameter `encoder` brings it in

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        if survey.encoder is None or not survey.texts:
            return None
        vectors = np.hstack([survey.vectors[name] for name in survey.texts], dtype=np.float64)
        factor = max(float(vectors.var(axis=0).sum()), 1e-6) ** -0.5
        files = survey.encoder.checksum, survey.encoder.graph, survey.encoder.tokenizer
        config = survey.encoder.config.model_dump(exclude_defaults=True)
        return [EncoderMap(survey.texts, *files, config, vectors.mean(axis=0), factor)]

    def families(self, layout: Layout) -> list[Family]:
        return [Family(self.name, layout.features(self.name), SMOOTH)]
