"""The model to gate. This stand-in memorises its records, and fails. Replace it with your own."""


def load() -> tuple[object, object, object]:
    """Return the fitted model, its training records, and records like them that it never saw."""
    from sklearn.datasets import make_classification
    from sklearn.ensemble import ExtraTreesClassifier

    features, labels = make_classification(2000, flip_y=0.2, random_state=0)
    members, non_members = (features[:1000], labels[:1000]), (features[1000:], labels[1000:])
    return ExtraTreesClassifier(20, random_state=0).fit(*members), members, non_members
