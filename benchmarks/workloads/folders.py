"""Write one table of photometry three ways: tidy, with a rig's names, and as 2,000 small files."""

import numpy as np
import polars as pl
import yaml
from command_line import arguments

SUBJECTS, SESSIONS = 40, 50
ROWS_PER_FILE = {"usual": 250, "large": 2500}
SOURCES = {
    "file": "tidy.csv",
    "block": {
        "path": "rig.csv",
        "columns": {"subject": "Animal", "time": "Timestamp", "response": "dF/F"},
        "where": "subject <> 'm07' AND time >= 0.2",
    },
    "folder": {"path": "data", "from_path": "{subject}/{session}/samples.csv"},
}
MODEL = {
    "intent": "exploratory",
    "reference": "task",
    "alternatives": [
        {"name": "task", "rationale": "The cue.", "kernels": {"cue": {"window": [0, 1]}}}
    ],
}


def main() -> None:
    given = arguments(ROWS_PER_FILE, __doc__)
    folder, rng = given.folder, np.random.default_rng(given.seed)

    subjects = pl.DataFrame({"subject": [f"m{n:02}" for n in range(SUBJECTS)]})
    sessions = pl.DataFrame({"session": [f"s{n:02}" for n in range(SESSIONS)]})
    recordings = subjects.join(sessions, how="cross")
    times = pl.DataFrame({"time": np.round(np.arange(ROWS_PER_FILE[given.size]) / 20, 2)})
    samples = recordings.join(times, how="cross")
    samples = samples.with_columns(response=rng.normal(size=samples.height).round(5))

    samples.write_csv(folder / "tidy.csv")
    samples.rename(SOURCES["block"]["columns"]).write_csv(folder / "rig.csv")
    for names, rows in samples.partition_by("subject", "session", as_dict=True).items():
        place = folder.joinpath("data", *names)
        place.mkdir(parents=True)
        rows.select("time", "response").write_csv(place / "samples.csv")
    events = recordings.filter(pl.col("subject") != "m07")
    events.with_columns(event=pl.lit("cue"), time=5.0).write_csv(folder / "events.csv")
    for name, source in SOURCES.items():
        spec = {"samples": source, "events": "events.csv"} | MODEL
        (folder / f"{name}.yaml").write_text(yaml.dump(spec))


if __name__ == "__main__":
    main()
