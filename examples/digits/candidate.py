"""A random forest on the handwritten digits that ship with scikit-learn (Alpaydin and Kaynak, UCI)."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split


def load():
    x_train, x_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = RandomForestClassifier(random_state=0).fit(x_train, y_train)
    return model, (x_train, y_train), (x_test, y_test)
