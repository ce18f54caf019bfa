import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from labelfront.synthetic import checkerboard, spiral


@pytest.mark.parametrize("make", [spiral, checkerboard])
def test_neighbours_tell_the_class_and_a_line_does_not(make):
    (X, y), fresh = make(), make(seed=1)
    assert X.shape == (1000, 2)
    assert y.mean() == pytest.approx(0.5, abs=0.05)
    assert KNeighborsClassifier().fit(X, y).score(*fresh) > 0.88
    assert LogisticRegression().fit(X, y).score(*fresh) < 0.7
