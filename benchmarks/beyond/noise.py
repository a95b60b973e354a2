"""python -m benchmarks.beyond.noise

How often attributes that are pure noise raise a finding, through the code that an audit uses.
"""

import numpy as np

from audit_engine.analyses import subgroups
from audit_engine.analyses.findings import about_confounding, about_subgroups
from audit_engine.data.attributes import read_attribute
from audit_engine.stats.splits import Outcomes

AUDITS = 1200


def raises_a_finding(seed: int) -> bool:
    """Patients have one to four images, which share their label, attributes and difficulty."""
    random = np.random.default_rng(seed)
    people, classes = random.choice([20, 60, 200, 1000]), random.choice([2, 2, 4])
    patients = np.repeat(np.arange(people), random.integers(1, random.choice([2, 5]), people))
    shares = random.dirichlet(np.full(classes, 2.0))
    labels = random.choice(classes, people, p=shares)[patients]
    skill = random.uniform(0, 3.5, classes)[labels] + random.normal(0, 1.5, people)[patients]
    right = skill + random.logistic(size=len(labels)) > 0
    columns = {
        "sex": random.choice(["F", "M"], people),
        "site": random.choice(list("ABCDE"), people, p=[0.5, 0.3, 0.1, 0.07, 0.03]),
        "age": random.integers(18, 90, people).astype(str),
        "weight": np.where(random.random(people) < 0.3, "", random.normal(70, 9, people).round(1)),
        "ward": random.integers(12, size=people).astype(str),
        "smoker": random.choice(["0", "1"], people, p=[0.9, 0.1]),
    }
    names = list(columns)[: random.integers(1, 7)]
    read = [read_attribute(name, columns[name][patients].tolist()) for name in names]
    outcomes = Outcomes(right, labels, patients, list("wxyz"[:classes]))
    found = subgroups.examine(outcomes, read, confounding=True, seed=seed)
    return any([*about_confounding(found, classes), *about_subgroups(found)])


if __name__ == "__main__":
    raised = sum(map(raises_a_finding, range(AUDITS)))
    print(f"{raised} of {AUDITS:,} audits ({raised / AUDITS:.1%}) raised a finding.")
