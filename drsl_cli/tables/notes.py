"""What a user should know about how a table was read."""

import logging

log = logging.getLogger(__name__)


class Notes(list[str]):
    """Collects the notes of one reading, for `Table.notes`.

    Each is also logged at once, so that the user sees it even if the table is then refused.
    """

    def info(self, text: str) -> None:
        self.append(text)
        log.info("%s", text)

    def warning(self, text: str) -> None:
        self.append(text)
        log.warning("%s", text)
