"""Fitting trees with LightGBM, and writing them as the arrays that dcrawl reads."""

import lightgbm
import numpy as np

from dcrawl.extract.main_content.trees import LEAVES

SETTINGS = {
    "objective": "cross_entropy",
    "num_leaves": LEAVES,
    "learning_rate": 0.075,
    "extra_trees": True,
    "feature_fraction": 0.2,
    "min_sum_hessian_in_leaf": 3,
    "lambda_l2": 10,
    "max_bin": 63,
    "boost_from_average": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "seed": 0,
    "verbose": -1,
}


def fit_trees(matrix, labels, weights, count):
    """`matrix` has a row for each block."""
    booster = lightgbm.train(SETTINGS, lightgbm.Dataset(matrix, labels, weight=weights, params=SETTINGS), count)
    trees = [flattened(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
    return {name: [tree[name] for tree in trees] for name in trees[0]}


def flattened(root):
    tree = {"features": [], "thresholds": [], "left_leaves": [], "values": []}

    def visit(node):
        if "leaf_value" in node:
            tree["values"].append(round(node["leaf_value"], 4))
            return
        first = len(tree["values"])
        visit(node["left_child"])
        tree["features"].append(node["split_feature"])
        tree["thresholds"].append(float(np.format_float_positional(np.float32(node["threshold"]), 5, fractional=False)))
        tree["left_leaves"].append((1 << len(tree["values"])) - (1 << first))
        visit(node["right_child"])

    visit(root)
    # A test that rules out no leaf fills a smaller tree.
    return {name: row + [0] * (LEAVES - (name != "values") - len(row)) for name, row in tree.items()}
