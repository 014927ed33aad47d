"""Writes the results into the docs, between their `<!-- name -->` marks."""

import re

import figures
from tables import Results, markdown, product_table, study_tables


def write(docs, defaults, study, budget, bundled):
    tests, sweep, tracking = study
    results = Results(tests)
    figures.draw(results, sweep, docs / "svm-paper.png")
    training = {"CPU minutes": lambda own: own["cost"][0], "GB": lambda own: own["cost"][1]}
    running = {"MB": lambda own: own["megabytes"], "ms a frame": lambda own: own["ms_a_frame"]}
    tracked = [[name, *(f"{share:.0f}" for share in own)] for name, own in tracking.items()]
    tables = {
        **study_tables(results),
        "defaults": product_table("Talker", defaults, training),
        "budget": product_table("Support vectors", budget, running),
        "bundled": product_table("Talker", bundled, {}),
        "tracking": markdown(["Noises", "Within 5%", "Missed", "False pitch"], tracked),
    }
    for page in (docs / "svm.md", docs / "svm-paper.md", docs.parent / "models/weights/svm.md"):
        text = re.sub(
            r"<!-- (.+?) -->\n.*?<!-- end -->",
            lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]}\n<!-- end -->",
            page.read_text(),
            flags=re.DOTALL,
        )
        page.write_text(text)
