"""Embeddings, for search by meaning."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dcrawl.errors import DcrawlError, UsageError

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Embedder:
    """A sentence-transformers model, which makes a vector of each text."""

    def __init__(self, name: str = DEFAULT_MODEL) -> None:
        """`name` is a model's name on the Hugging Face hub, or a folder."""
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils import logging
        except ImportError:
            raise UsageError("--semantic needs an extra; in dcrawl's checkout: pip install '.[semantic]'") from None
        logging.disable_progress_bar()
        self.name = name
        try:
            try:  # Once it is on the disk, a search contacts nobody.
                self._model = SentenceTransformer(name, local_files_only=True)
            except (OSError, ValueError):
                self._model = SentenceTransformer(name)
        except Exception as error:  # The hub's client and each kind of model have errors of their own.
            raise DcrawlError(f"the model {name} cannot be loaded: {' '.join(str(error).split())[:300]}") from None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float16]:
        """A row of length 1 for each text."""
        vectors = self._model.encode(list(texts), batch_size=16, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float16)
