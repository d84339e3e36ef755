import pytest

from ccd.base.errors import UserError
from ccd.models.catalogue import make_recipe, recipe_for_features


@pytest.mark.parametrize(
    ("detector", "changes", "name"),
    [
        ("default", {"head": "logistic"}, "default-logistic"),
        ("default", {"features": "pretrained", "head": "ridge", "size": 224}, "default"),
        ("default", {"features": "pretrained + cedd", "head": "knn"}, "default-pretrained+cedd-knn"),
        ("ae+aae", {"features": "ae+aae"}, "ae+aae"),
    ],
)
def test_swapped_parts_join_the_name(detector, changes, name):
    assert make_recipe(detector, changes).name == name


def test_long_names_stay_apart(tmp_path):
    parts = "pretrained+cnn-a-256+cnn-b-128+resnet19"
    assert len({make_recipe(changes={"features": parts, "head": head}).name for head in ("svm", "mlp")}) == 2
    assert recipe_for_features(tmp_path, {"head": "knn"}).name == "imported-features-knn"


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"head": "own"}, "do not fit together: the head own needs"), ({"size": "3"}, "size=3 cannot be used")],
)
def test_a_wrong_setting_is_named(changes, words):
    with pytest.raises(UserError, match=words):
        make_recipe(changes=changes)
