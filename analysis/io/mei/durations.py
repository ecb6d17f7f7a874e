"""MEI note values and tuplet ratios."""

from collections import defaultdict
from fractions import Fraction

from analysis.io.draft import WHOLE, Time, apply_dots, scale_time
from analysis.io.mei.markup import ID, build_mei_error, parse_references
from analysis.io.musicxml.events import Element
from analysis.io.musicxml.notation.rhythm import compute_odd_part

LONG_VALUES = frozendict({"breve": 2, "long": 4, "maxima": 8})
TIMED_TAGS = ("note", "chord", "rest", "space")


def parse_written_length(value: str, dots: int) -> Time:
    if value in LONG_VALUES:
        undotted: Time = WHOLE * LONG_VALUES[value]
    elif value.isdecimal() and 0 < int(value) <= 2048:
        undotted = scale_time(WHOLE, 1, int(value))
    else:
        raise ValueError(f"a note has no length from maxima to 2048: dur={value[:12]!r}")
    return apply_dots(undotted, max(dots, 0))


def parse_tuplet_ratio(tuplet: Element) -> Fraction:
    actual = int(tuplet.get("num", 3))
    default_normal = 3 if actual in (2, 4) else 1 << actual.bit_length() - 1
    if (ratio := Fraction(int(tuplet.get("numbase", default_normal)), actual)) <= 0:
        raise ValueError(f"a tuplet takes no time: its ratio is {ratio}")
    return ratio


def list_timed_elements(layer: Element) -> list[Element]:
    return [e for e in layer.iter(*TIMED_TAGS) if next(e.iterancestors("chord"), None) is None]


def compute_tuplet_span_ratios(score: Element) -> dict[Element, Fraction]:
    """Return each note's ratio from `<tupletSpan>`s that do not duplicate a `<tuplet>`."""
    ratios: dict[Element, Fraction] = {}
    if score.find(".//tupletSpan") is None:
        return ratios
    layers: defaultdict[object, list[Element]] = defaultdict(list)
    positions: dict[str, tuple[object, int]] = {}
    for staff in score.iter("staff"):
        for number, layer in enumerate(staff.iter("layer"), start=1):
            key = staff.get("n"), layer.get("n", str(number))
            for element in list_timed_elements(layer):
                positions |= {
                    e.attrib[ID]: (key, len(layers[key])) for e in element.iter() if ID in e.attrib
                }
                layers[key].append(element)
    seen = set()
    for span in score.iter("tupletSpan"):
        listed = [positions[n] for n in parse_references(span, "plist") if n in positions]
        endpoint_ids = parse_references(span, "startid") + parse_references(span, "endid")
        endpoints = [positions[n] for n in endpoint_ids if n in positions]
        if len(endpoints) == 2 and endpoints[0][0] == endpoints[1][0]:
            members = layers[endpoints[0][0]][endpoints[0][1] : endpoints[1][1] + 1]
        else:
            members = [layers[layer_key][index] for layer_key, index in dict.fromkeys(listed)]
        if not members and not span.xpath("..//tuplet | ..//*[@tuplet]"):
            raise build_mei_error(span, "a <tupletSpan> does not name its notes")
        ratio = parse_tuplet_ratio(span)
        for member in members:
            is_duplicate = any(
                parse_tuplet_ratio(tuplet) == ratio
                and len(list_timed_elements(tuplet)) <= len(members)
                for tuplet in member.iterancestors("tuplet")
            )
            if not is_duplicate and (member, ratio, len(members)) not in seen:
                ratios[member] = ratios.get(member, 1) * ratio
                seen.add((member, ratio, len(members)))
    return ratios


def infer_marked_tuplet_ratios(layer: Element, ratios: dict[Element, Fraction]) -> None:
    """Add to `ratios` the tuplets marked only by `@tuplet`, inferred from their total length."""
    group: list[Element] = []
    for element in list_timed_elements(layer) if layer.find(".//*[@tuplet]") is not None else ():
        mark = "".join(e.get("tuplet", "") for e in element.iter("note", str(element.tag)))
        in_tuplet = element in ratios or next(element.iterancestors("tuplet"), None) is not None
        if not in_tuplet and (group or "i" in mark) and "grace" not in element.attrib:
            group.append(element)
            if "t" in mark:
                total = sum(
                    parse_written_length(e.get("dur", ""), int(e.get("dots", 0))) for e in group
                )
                actual = compute_odd_part(Fraction(total, WHOLE).numerator)
                if actual not in (3, 5, 7):
                    raise ValueError(f"a tuplet of {actual} has no ratio; only 3, 5, 7 imply one")
                ratios |= dict.fromkeys(group, Fraction(2 if actual == 3 else 4, actual))
                group = []
