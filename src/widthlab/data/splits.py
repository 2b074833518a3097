"""Which functions train, which validate and which test."""

from widthlab.data.readers.settings import DataFile
from widthlab.errors import WidthlabError

MOST_TEST = 1000
MOST_VALIDATION = 200


def split(settings: DataFile, stored: int, stored_apart: int | None) -> tuple[slice, slice, slice]:
    """Training, validation and test rows. The last are rows of the test set, if there is one.

    Held-out rows come from the end, so they stay the same as `samples` grows. A default shrinks
    to leave room for a number that the user gave.
    """
    samples, validation, test = settings.samples, settings.validation_samples, settings.test_samples
    if stored_apart is None:
        room = stored - (samples or 1) - (validation or 0)
        test = test or max(1, min(round(stored / 5), MOST_TEST, room))
        rest, test_rows = stored - test, slice(stored - test, stored)
    else:
        test = test or stored_apart
        if not 0 < test <= stored_apart:
            raise WidthlabError(
                f"test_samples is {test}, but the test set has {stored_apart} functions."
            )
        rest, test_rows = stored, slice(0, test)
    if validation is None:
        validation = max(0, min(rest // 10, MOST_VALIDATION, rest - (samples or 1)))
    samples = samples or max(1, rest - validation)
    if samples + validation > rest:
        tested = f" and {test} test_samples" if stored_apart is None else ""
        raise WidthlabError(
            f"The data has {stored} functions: too few for {samples} samples, "
            f"{validation} validation_samples{tested}."
        )
    return slice(0, samples), slice(rest - validation, rest), test_rows
