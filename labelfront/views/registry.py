"""Every view, by its name."""

from labelfront.views.additive import Additive
from labelfront.views.base import View
from labelfront.views.characters import Characters
from labelfront.views.encoder import Encoded
from labelfront.views.kernel import KernelView
from labelfront.views.linear import Linear
from labelfront.views.trees import BoostedTrees

VIEWS: dict[str, View] = {
    view.name: view
    for view in (Linear(), Additive(), BoostedTrees(), KernelView(), Characters(), Encoded())
}
