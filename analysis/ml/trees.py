"""Decision trees as plain data: fitted by scikit-learn, stored as JSON, evaluated by NumPy."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import FloatArray, IntArray
from analysis.components import Json, decode_array, encode_array

MAX_PAIRS_PER_BATCH = 1 << 18  # (row, tree) pairs


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose outputs are summed. Nodes are in depth-first order, tree after tree.

    A row advances one node if its `feature` is at most `threshold`, otherwise `right` nodes.
    """

    roots: IntArray
    feature: IntArray  # per node; -1 for a leaf
    threshold: NDArray[np.float32]
    right: IntArray
    value: NDArray[np.float32]  # (nodes, outputs)

    def predict(self, rows: NDArray[Any]) -> FloatArray:
        """Return predictions of shape (rows, outputs) for `rows` of shape (rows, features)."""
        total = np.zeros((len(rows), self.value.shape[1]))
        batch_size = max(1, MAX_PAIRS_PER_BATCH // len(self.roots))
        for start in range(0, len(rows), batch_size):
            leaves = self._find_leaves(rows[start : start + batch_size])
            total[start : start + batch_size] = self.value[leaves].sum(axis=1, dtype=np.float64)
        return total

    def _find_leaves(self, rows: NDArray[Any]) -> IntArray:
        cells = rows.ravel()
        node = np.tile(self.roots, len(rows))
        pair = np.flatnonzero(self.feature[node] >= 0)
        current, offset = node[pair], pair // len(self.roots) * rows.shape[1]
        while len(pair):
            is_left = cells[offset + self.feature[current]] <= self.threshold[current]
            current += np.where(is_left, 1, self.right[current])
            node[pair] = current
            is_inner = self.feature[current] >= 0
            pair, current, offset = pair[is_inner], current[is_inner], offset[is_inner]
        return node.reshape(len(rows), -1)

    def to_data(self) -> Json:
        leaf = self.feature < 0
        return {
            "roots": encode_array(self.roots.astype("<i4")),
            "feature": encode_array(self.feature.astype("<i2")),
            "threshold": encode_array(self.threshold[~leaf].astype("<f4")),
            "right": encode_array(self.right[~leaf].astype(np.min_scalar_type(self.right.max()))),
            "value": encode_array(self.value[leaf].astype("<f2")),
        }

    @classmethod
    def from_data(cls, data: Json) -> Self:
        feature = decode_array(data["feature"]).astype(np.int64)

        def unpack_column(name: str, mask: NDArray[np.bool_], dtype: type) -> NDArray[Any]:
            values = decode_array(data[name])
            column: NDArray[Any] = np.zeros((len(feature), *values.shape[1:]), dtype=dtype)
            column[mask] = values
            return column

        return cls(
            roots=decode_array(data["roots"]).astype(np.int64),
            feature=feature,
            threshold=unpack_column("threshold", feature >= 0, np.float32),
            right=unpack_column("right", feature >= 0, np.int64),
            value=unpack_column("value", feature < 0, np.float32),
        )

    @classmethod
    def from_tree(cls, model: Any) -> Self:
        """Convert a `DecisionTreeClassifier` with boolean outputs; it predicts probabilities."""
        tree = model.tree_
        leaf = tree.children_left < 0
        probabilities = [
            tree.value[:, output, : len(classes)] @ classes
            for output, classes in enumerate(model.classes_)
        ]
        return cls(
            roots=np.zeros(1, dtype=np.int64),
            feature=np.where(leaf, -1, tree.feature),
            threshold=tree.threshold.astype(np.float32),
            right=np.where(leaf, 0, tree.children_right - np.arange(tree.node_count)),
            value=np.column_stack(probabilities).astype(np.float32),
        )

    @classmethod
    def from_boosted(cls, model: Any) -> Self:
        """Convert a binary `HistGradientBoostingClassifier`; the result predicts log odds."""
        # scikit-learn has no public API for these trees; a test compares the predictions.
        trees = [tree.nodes for (tree,) in model._predictors]
        nodes = np.concatenate(trees)
        leaf = nodes["is_leaf"] > 0
        index = np.concatenate([np.arange(len(tree)) for tree in trees])
        value = nodes["value"].copy()
        value[: len(trees[0])] += model._baseline_prediction.item()
        return cls(
            roots=np.flatnonzero(index == 0),
            feature=np.where(leaf, -1, nodes["feature_idx"].astype(np.int64)),
            threshold=nodes["num_threshold"].astype(np.float32),
            right=np.where(leaf, 0, nodes["right"] - index),
            value=value[:, None].astype(np.float32),
        )
