"""Where the bytes are that wait in the state: staged rows, and the pieces of a WARC file that is not whole yet."""


class Pieces:
    """In the folder's own state they are simply there. A cluster's database has only a reference to each."""

    def keep(self, piece: bytes, *, is_lasting: bool = False) -> bytes:
        """What the state is to hold for it. A lasting piece may outlive its writer's others."""
        return piece

    def read(self, kept: bytes) -> bytes:
        return kept

    def flush(self) -> None:
        """Make them as durable as the commit that follows."""

    def sweep(self, *, is_alone: bool) -> None:
        """After a commit: remove this writer's that the state no longer holds, or everyone's if it `is_alone`."""
