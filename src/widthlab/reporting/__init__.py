"""What studies and the paper's claims share: tables of results, ratios, wording and pages."""

from pathlib import Path

from widthlab.engine.fingerprint import digest


def templates_digest(study: Path) -> str:
    """Of the shared templates and those in a study's folder; fingerprints follow only imports."""
    folders = Path(__file__).parent, study
    files = [file for folder in folders for file in sorted(folder.glob("**/templates/*"))]
    return digest([file.read_text(encoding="utf-8") for file in files])
