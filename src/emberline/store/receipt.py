"""What became of one request to store something."""

from dataclasses import dataclass

from emberline.store.exports import ExportPart
from emberline.store.log_record import Entries
from emberline.store.upload import Entry


@dataclass(frozen=True)
class Receipt:
    stored: int  # profiles
    repeated: int  # profiles that were already stored
    negative_samples: int  # left out of the stored ones
    spans: int = 0
    logs: int = 0
    repeated_rows: int = 0  # spans and log records that were already stored


def receipt_for(given: Entries, stored: Entries) -> Receipt:
    def rows(entries: Entries, *signals: str) -> int:
        parts = (entry for entry in entries if isinstance(entry, ExportPart))
        return sum(len(part.traces) for part in parts if part.export.signal in signals)

    profiles = [entry for entry in stored if isinstance(entry, Entry)]
    repeated = sum(isinstance(entry, Entry) for entry in given) - len(profiles)
    negative = sum(entry.negative_samples for entry in profiles)
    spans, logs = rows(stored, "traces"), rows(stored, "logs")
    repeated_rows = rows(given, "traces", "logs") - spans - logs
    return Receipt(len(profiles), repeated, negative, spans, logs, repeated_rows)
