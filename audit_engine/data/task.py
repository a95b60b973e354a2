"""Matching the dataset's labels to the model's classes, by name and never by position."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from audit_engine.base.errors import ClassError, InputError
from audit_engine.base.names import plain, quoted
from audit_engine.data.image_set import ImageSet
from audit_engine.data.labels import AND, NO_FLAG, UNCERTAIN
from audit_engine.schema.card import ModelCard
from audit_engine.schema.settings import LabelRules

MERGED = ("other", "disease")
MAX_AUDITED_CLASSES = 1001
"""ImageNet's, and a background. Each table of answers grows with their square."""

_HEALTHY = re.compile(r"\b(normal|healthy|negative|neg|controls?|none|absent|well|0|false)\b")
_NEGATED = re.compile(r"^(no |non|not|un(inf|aff|rem)|without )")
_MILD = re.compile(r"\b(benign|na?ev(us|i)|nv|others?)\b")
_IN_THE_WINDOW = "under “Classes” in the window"


@dataclass(frozen=True)
class Task:
    """The question that is audited: the model's own classes, or two that are made from them."""

    classes: tuple[str, ...]
    own: tuple[str, ...]
    rules: LabelRules
    output: int | None = None
    """Of a multi-label model, the one output that is read."""
    groups: tuple[list[int], ...] = ()
    """The outputs whose probabilities add up to each class."""

    @classmethod
    def of_card(cls, card: ModelCard, rules: LabelRules) -> "Task":
        """Return the task for a model's card.

        One probability can be read by itself whatever the model; one logit cannot.
        """
        many = bool(rules.finding) and len(card.classes) > 2
        if many and not card.multi_label and card.output == "logits":
            raise ClassError(
                "The model's description does not say that it scores its findings independently.",
                "If it does, say so in its description. If it chooses one class, merge classes.",
                '"multi_label" in its card, or --merge CLASS',
            )
        return cls.of(card.classes, rules, multi_label=card.multi_label or many)

    @classmethod
    def of(cls, own: Sequence[str], rules: LabelRules, *, multi_label: bool = False) -> "Task":
        own = tuple(own)
        if rules.finding and rules.merge:
            raise InputError("Both a finding and merged classes are chosen.", "Choose one of them.")
        if multi_label and not rules.finding:
            raise ClassError(
                f"The model scores several findings independently: {quoted(own)}.",
                f"Choose the one to audit, {_IN_THE_WINDOW}.",
                "--finding NAME",
            )
        if rules.finding and multi_label:
            at = _position(rules.finding, own)
            return cls((f"no {own[at]}", own[at]), own, rules, output=at)
        if rules.merge:
            ill = sorted({_position(name, own) for name in rules.merge})
            rest = [at for at in range(len(own)) if at not in ill]
            if not rest:
                raise ClassError("Every class is merged into the disease.", "Leave one class out.")
            return cls(MERGED, own, rules, groups=(rest, ill))
        return cls(own, own, rules)

    def check_size(self) -> None:
        """Raise InputError if there are too many classes to report on."""
        if len(self.classes) > MAX_AUDITED_CLASSES:
            raise ClassError(
                f"The model has {len(self.classes):,} classes, and an audit can have at most "
                f"{MAX_AUDITED_CLASSES:,}.",
                f"Choose the ones that count as the disease, {_IN_THE_WINDOW}.",
                "--merge CLASS",
            )

    def labelled(self, images: ImageSet) -> ImageSet:
        """Return the set with each label turned into one of the task's classes."""
        outcome = self.outcomes(images)
        why = "its label is uncertain" if self.rules.finding else "its class was set aside"
        kept = images.without(
            {at: why for at, c in enumerate(images.cases) if not outcome[c.label]}
        )
        cases = kept.cases
        if any(label != name for label, name in outcome.items()):
            cases = tuple(replace(case, label=outcome[case.label]) for case in cases)
        return replace(kept, cases=cases, classes=self.classes)

    def outcomes(self, images: ImageSet) -> dict[str, str]:
        """Return the task's class for each label, or nothing if its images are left out."""
        given = images.class_counts()
        return self._by_finding(given) if self.rules.finding else self._by_class(given)

    def matches(self, labels: Sequence[str]) -> dict[str, str | None]:
        """Return the model's own class for each label: empty if set aside, and None if
        not known.
        """
        chosen = {plain(label): name for label, name in self.rules.class_map.items()}
        # ImageNet's classes list their synonyms: "tench, Tinca tinca".
        synonyms = [(plain(part), name) for name in self.own for part in name.split(",")]
        uses = Counter(part for part, _ in synonyms)
        known = {part: name for part, name in synonyms if uses[part] == 1}
        if len(self.own) == 2 and _healthiness(self.own[0]) > _healthiness(self.own[1]):
            # Read as a position or as no and yes, these mean the same.
            known |= dict(zip("01", self.own, strict=True))
        known |= {plain(name): name for name in self.own}
        known |= {
            label: name and self.own[_position(name, self.own)] for label, name in chosen.items()
        }
        found = {label: known.get(plain(label)) for label in labels}
        unused = set(self.own) - set(found.values())
        if NO_FLAG in found and found[NO_FLAG] is None and len(unused) == 1:
            found[NO_FLAG] = unused.pop()
        return found

    def _by_class(self, labels: dict[str, int]) -> dict[str, str]:
        found = self.matches(list(labels))
        unknown = [label for label, name in found.items() if name is None]
        if several := [label for label in unknown if AND in label or label.endswith(UNCERTAIN)]:
            raise ClassError(
                f"Some images have several labels, or uncertain ones: {quoted(several, most=3)}.",
                f"Choose the one to audit {_IN_THE_WINDOW}. If rows for one image "
                "contradict each other, correct the table.",
                "--finding NAME",
            )
        if unknown:
            raise ClassError(
                f"The classes do not match. The images are labelled {quoted(labels)}, but the "
                f"model knows {quoted(self.own)}, and not {quoted(unknown)}.",
                f"Match them {_IN_THE_WINDOW}. A label can be left out.",
                "--map LABEL=CLASS",
                choices=self.own,
            )
        merged = {
            self.own[at]: name for name, g in zip(MERGED, self.groups, strict=False) for at in g
        }
        return {label: merged.get(name or "", name or "") for label, name in found.items()}

    def _by_finding(self, labels: dict[str, int]) -> dict[str, str]:
        finding = plain(self.rules.finding or "")
        names = [plain(name) for name in self.classes]
        ill = names.index(finding) if finding in names else disease_number(self.classes) or 0
        mapped = {plain(label): plain(name) for label, name in self.rules.class_map.items()}

        def outcome(label: str) -> str:
            listed = {
                plain(p) for p in (*label.split(AND), *re.split(r"[|;,/]", label)) if p.strip()
            }
            parts = {mapped.get(part, part) for part in listed}
            if finding in parts:
                return self.classes[ill]
            unsure = {mapped.get(p[:-1], p[:-1]) for p in listed if p.endswith(UNCERTAIN)}
            if finding in unsure or parts & {"", "unknown", "uncertain", UNCERTAIN}:
                return ""
            alike = (p for p in parts if re.search(rf"\b{re.escape(finding)}\b", p))
            if any(
                not _NEGATED.search(part) and part not in map(plain, self.own) for part in alike
            ):
                raise ClassError(
                    f'It is unclear whether the label "{label}" counts as "{self.rules.finding}".',
                    f"Match it to the finding, or to something else, {_IN_THE_WINDOW}.",
                    f'--map "{label}=NAME"',
                )
            return self.classes[1 - ill]

        found = {label: outcome(label) for label in labels}
        if self.classes[ill] not in found.values():
            raise ClassError(
                f'No image is labelled "{self.rules.finding}". '
                f"The labels are {quoted(findings_in(labels))}.",
                f"Choose another finding, or match a label to it, {_IN_THE_WINDOW}.",
                "--finding NAME, or --map LABEL=CLASS",
            )
        return found


def task_from_labels(images: ImageSet, rules: LabelRules, also: Sequence[str] = ()) -> Task:
    """Make a task from the labels, for a model that names no classes.

    `also` are any with no image.
    """
    if rules.finding:
        return Task.of((f"no {rules.finding}", rules.finding), rules)
    mapped = {plain(label): name for label, name in rules.class_map.items()}
    names = [mapped.get(plain(label), label) for label in images.class_counts()]
    names += [name for name in also if not (rules.merge and name in MERGED)]
    own = sorted({plain(n): n for n in reversed(names) if n and AND not in n}.values())
    if len(own) < 2:
        raise ClassError(
            f"The labels {quoted(images.class_counts(), most=3)} do not give two classes.",
            f"Add images of another class, or choose a finding {_IN_THE_WINDOW}.",
            "--finding NAME",
        )
    return Task.of(own, rules)


def names_show_disease(classes: Sequence[str]) -> bool:
    return _healthiness(classes[0]) != _healthiness(classes[1])


def findings_in(labels: Iterable[str]) -> list[str]:
    parts = {part.removesuffix(UNCERTAIN) for label in labels for part in label.split(AND)}
    return sorted(parts - {NO_FLAG})


def disease_number(classes: Sequence[str], chosen: str | None = None) -> int | None:
    """Return the positive one of two classes: the last, unless its name sounds the healthier."""
    position = None if chosen is None else _position(chosen, classes)
    if len(classes) != 2:
        return None
    if position is not None:
        return position
    first, last = map(_healthiness, classes)
    return 0 if last > first else 1


def _position(name: str, classes: Sequence[str]) -> int:
    names = [plain(each) for each in classes]
    if plain(name) not in names:
        raise ClassError(f'The model has no class "{name}".', f"Name one of {quoted(classes)}.")
    return names.index(plain(name))


def _healthiness(name: str) -> int:
    name = plain(name)
    return 2 if _HEALTHY.search(name) or _NEGATED.search(name) else int(bool(_MILD.search(name)))
