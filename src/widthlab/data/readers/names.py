"""What people call their arrays and files."""

import re
from collections.abc import Iterable

INPUT = r"inputs?|branch|x_branch|.*_in"
OUTPUT = r"outputs?|targets?|labels?|.*_out"
NUMBERS = r"mus?|params?|parameters?"
CAUSE = rf"{NUMBERS}|coeff?s?|coefficients?|forc(e|es|ing)|loads?|sources?|rhs|u_?0|ic|initial.*"
EFFECT = r"sol|solutions?|responses?|final.*"
USUAL_PAIRS = [
    (INPUT, OUTPUT),
    (rf"{CAUSE}|a|f|nu", rf"{EFFECT}|u|s"),
    (r"x|x/?0|x_branch", r"y"),
    (r"u", r"s|gu"),
    (r"0", r"1"),  # a pair, or a list of pairs
]
AXES = {
    axis: rf"((grid|coords?|mesh)[_-]?)?({axis}{{1,2}}{more})([_-]?(in|out|grid|mesh|coord.*))?"
    for axis, more in (("x", "|lon|longitude"), ("y", "|lat|latitude"), ("z", ""))
}
POINTS = (
    r"x/?1|xyz?|pos|positions?|vertices"
    r"|(.*[_-])?(grid|mesh|coord|coordinate|point|node|sensor|trunk|loc|location)s?([_-].*)?"
)
SPACE = "|".join([*AXES.values(), POINTS])
TIME = r"tt?|ts|times?|dates?|t[_-]?(coord.*|span|grid)"
INPUT_ONLY = r".*(input|_in$|sensor).*"
OUTPUT_ONLY = r"x/?1|.*(output|_out$|trunk).*"
BOOKKEEPING = r"(.*_)?(ids?|index|indices|seeds?)"

_SETS = r"train(ing)?|test(ing)?"


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that match, apart from letter case, a group before them and the word "train"."""
    return [name for name in names if re.fullmatch(pattern, bare(name))]


def bare(name: str) -> str:
    untagged = re.sub(rf"[_-]?({_SETS})", "", name.lower())
    return re.sub(r".*/(?!\d+$)", "", re.sub(r"/?\*", "", untagged)).strip("_-/")


def for_testing(name: str) -> list[str]:
    """What the test set may be called if `name` says "train", in the same letter case."""
    trains = r"(?<![a-z])train(?:ing)?", r"Train(?:ing)?", r"TRAIN(?:ING)?"
    options = []
    for word in ("testing", "test") if "training" in name.lower() else ("test", "testing"):
        options.append(name)
        for train, test in zip(trains, (word, word.title(), word.upper()), strict=True):
            options[-1] = re.sub(train, test, options[-1])
    return [option for option in options if option != name]


def is_for_testing(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])test|Test|TEST", name))


def is_held_out(name: str) -> bool:
    return is_for_testing(name) or bool(re.search(r"(?<![a-z])val(id(ation)?)?(?![a-z])", name))


def is_derived(name: str, source: str) -> bool:
    """Whether `name` says that it was made from `source`, as a_smooth and Kcoeff do."""
    name, source = bare(name), bare(source)
    return name.startswith(f"{source}_") or (len(source) > 3 and source in name)


def is_pair(source: str, target: str) -> bool:
    """Whether of two arrays that stand alone, the names say that `source` is the input."""
    return any(
        matching(sources, [source]) and matching(targets, [target])
        for sources, targets in [
            *USUAL_PAIRS,
            (f"{INPUT}|{CAUSE}", ".*"),
            (".*", f"{OUTPUT}|{EFFECT}"),
        ]
    )
