"""The one exception that the engine raises."""


class Error(Exception):
    """A failure, classed as Spark classes it. Match the class, never the wording."""

    error_class: str
    """Such as `DIVIDE_BY_ZERO` or `UNRESOLVED_COLUMN.WITH_SUGGESTION`."""
    message: str
    sql_state: str
    span: tuple[int, int] | None
    """Where the fault starts and ends in the UTF-8 bytes of the SQL, if that is known."""

    __module__ = "wholestage"

    def __init__(
        self, error_class: str, message: str, sql_state: str, span: tuple[int, int] | None
    ) -> None:
        super().__init__(error_class, message, sql_state, span)
        self.error_class = error_class
        self.message = message
        self.sql_state = sql_state
        self.span = span

    def __str__(self) -> str:
        return f"[{self.error_class}] {self.message} SQLSTATE: {self.sql_state}"
