"""What studies and the paper's claims share: tables of results, ratios, wording and pages."""

from pathlib import Path

from widthlab.engine.fingerprint import digest


def templates_digest() -> str:
    """For a report job's settings: its fingerprint follows Python imports only."""
    files = Path(__file__).parents[1].glob("**/templates/*")
    return digest([file.read_text(encoding="utf-8") for file in sorted(files)])
