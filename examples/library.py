"""Writes a made-up library catalogue into the current folder, for docs/guides/vocabulary.md.

`subjects.csv` is the vocabulary. `books.csv` is indexed with it, and `new-books.csv` is not. No
indexed book has the last subject of any field.
"""

import csv
import random

FIELDS = {
    "Earth sciences": "Glaciers|ice sheets, Volcanoes|eruptions, Earthquakes|seismic waves, "
    "Rivers|streams, Deserts|sand dunes, Fossils|petrified remains, Geysers|hot springs",
    "Zoology": "Whales|cetaceans, Spiders|arachnids, Penguins|flightless seabirds, "
    "Beetles|coleoptera, Horses|ponies, Frogs|amphibians, Octopuses|cephalopods",
    "Engineering": "Bridges|viaducts, Railways|locomotives, Turbines|rotor blades, "
    "Tunnels|underpasses, Robots|automata, Batteries|accumulators, Lighthouses|beacons",
    "Arts": "Opera|libretti, Pottery|ceramics, Sculpture|statues, Poetry|sonnets, "
    "Weaving|tapestries, Photography|darkrooms, Calligraphy|lettering",
    "Economics": "Inflation|rising prices, Taxation|levies, Banking|savings accounts, "
    "Pensions|retirement, Tariffs|customs duties, Insurance|underwriting, Auctions|bidding",
}
TITLES = ["A history of {}", "Understanding {}", "{} for beginners", "New research on {}"]
TITLES += ["The future of {}", "Essays on {}", "A handbook of {}", "What we know about {}"]
SCOPES = ["", " in Europe", " in Asia", " since 1900", " in the ancient world", " today"]
FILLERS = ["with many illustrations", "second edition", "with an index", "in two volumes"]


def vocabulary() -> list[list[str]]:
    """A row for each subject: its id, name, synonyms and parent."""
    rows = []
    for number, (field, subjects) in enumerate(FIELDS.items(), 1):
        rows.append([f"s{number}0", field, "", ""])
        for digit, subject in enumerate(subjects.split(", "), 1):
            rows.append([f"s{number}{digit}", *subject.split("|"), f"s{number}0"])
    return rows


def book(rng: random.Random, subjects: list[list[str]]) -> list[str]:
    chosen = rng.sample(subjects, rng.choice([1, 1, 2]))
    topics = " and ".join(rng.choice(subject[1:3]).lower() for subject in chosen)
    title = f"{rng.choice(TITLES).format(topics)}{rng.choice(SCOPES)}, {rng.choice(FILLERS)}"
    return [title[0].upper() + title[1:], "|".join(subject[0] for subject in chosen)]


def write(name: str, header: str, rows: list[list[str]]) -> None:
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


if __name__ == "__main__":
    rng = random.Random(0)
    subjects = [row for row in vocabulary() if row[3]]
    used = [row for row in subjects if not row[0].endswith("7")]
    write("subjects.csv", "id,name,synonyms,parent", vocabulary())
    write("books.csv", "title,subjects", [book(rng, used) for _ in range(600)])
    write("new-books.csv", "title", [book(rng, subjects)[:1] for _ in range(50)])
