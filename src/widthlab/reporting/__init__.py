"""Self-contained HTML reports."""

from pathlib import Path

from widthlab.engine.fingerprint import digest, file_digest

TEMPLATES = Path(__file__).parent / "templates"


def templates_digest() -> str:
    """For a report job's settings: its fingerprint follows Python imports only."""
    return digest([file_digest(file) for file in sorted(TEMPLATES.iterdir())])
