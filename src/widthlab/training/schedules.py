"""The learning rate at each step: a linear warm-up, then a schedule over the other steps."""

from math import cos, pi

from widthlab.training.settings import Training


def learning_rate(settings: Training, step: int) -> float:
    """The rate of the update that follows `step` earlier ones."""
    warming, final = round(settings.warmup * settings.steps), settings.final_rate
    if step < warming:
        return settings.learning_rate * (step + 1) / warming
    done = (step - warming) / max(settings.steps - warming, 1)
    match settings.schedule:
        case "exponential":
            return settings.learning_rate * final**done
        case "cosine":
            return settings.learning_rate * (final + (1 - final) * (1 + cos(pi * done)) / 2)
    return settings.learning_rate
