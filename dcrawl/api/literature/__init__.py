"""Operations on the literature in a collection."""
