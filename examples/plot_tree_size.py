"""
How large is the tree, beside ID3 and CART?
===========================================

Count leaves and measure accuracy on the same folds, with default parameters. Of the three
only RLID3 prunes by default, so it is also shown unpruned. CART is scikit-learn's tree,
with text one-hot encoded.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from sklearn_rlid3 import ID3Classifier, RLID3Classifier
from sklearn_rlid3.datasets import load_tic_tac_toe

loaders = {
    "tic-tac-toe": load_tic_tac_toe,
    "breast cancer": load_breast_cancer,
    "digits": load_digits,
}
models = {
    "RLID3": RLID3Classifier(),
    "RLID3, unpruned": RLID3Classifier(prune_confidence=None),
    "ID3": ID3Classifier(),
    "CART": DecisionTreeClassifier(random_state=0),
}
folds = StratifiedKFold(5, shuffle=True, random_state=0)

_, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for ax, (title, load) in zip(axes, loaders.items(), strict=True):
    X, y = load(return_X_y=True)
    encoded = OneHotEncoder().fit_transform(X) if X.dtype == object else X
    for name, model in models.items():
        table = encoded if name == "CART" else X
        results = cross_validate(model, table, y, cv=folds, return_estimator=True)
        bar = ax.barh(name, np.mean([tree.get_n_leaves() for tree in results["estimator"]]))
        ax.bar_label(bar, [f"{results['test_score'].mean():.1%} right"], padding=3)
    ax.set(title=title, xlabel="Leaves")
    ax.margins(x=0.6)
axes[0].invert_yaxis()
plt.show()
