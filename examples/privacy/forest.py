from sklearn.ensemble import RandomForestClassifier


def build(leaf=1):
    return RandomForestClassifier(min_samples_leaf=leaf)
