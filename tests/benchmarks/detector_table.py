"""The table of detectors in docs/performance.md: each with its default settings, from an empty cache.

python -m tests.benchmarks.detector_table FOLDER PROJECT

Run again with the same PROJECT, it trains only the detectors that are missing.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from ccd.formats.reports import as_markdown
from ccd.models.catalogue import presets
from ccd.storage.project import Project
from tests.support import best_constant_f1

CCD = Path(sys.executable).with_name("ccd")


def main(source, folder):
    if not folder.exists():
        subprocess.run([CCD, "new", folder, source], check=True, stdout=sys.stderr)
    with Project(folder) as project:
        rows = [["Detector", "F1", "Seconds", "Epochs", "Device", "The paper's F1, on other data"]]
        for name, preset in presets().items():
            if name not in {record.detector for record in project.runs.records()}:
                if name not in ("aae", "ae+aae"):  # the last reuses the two networks, as it does for a user
                    shutil.rmtree(project.cache_folder, ignore_errors=True)
                subprocess.run([CCD, "train", folder, "--detector", name], stdout=sys.stderr)
            published = ", ".join(f"{f1:.3f} {split}" for split, f1 in preset.paper_f1.items())
            records = [record for record in project.runs.records() if record.detector == name]
            if not records:
                rows.append([name, "not measured", "", "", "", published])
                continue
            record = records[-1]
            epochs = {epoch["network"]: str(epoch["number"]) for epoch in record.epochs}
            device = record.device.partition(" ")[0]
            rows.append(
                [name, f"{record.f1:.3f}", f"{record.seconds:.0f}", " + ".join(epochs.values()), device, published]
            )
        rows.append(["The best constant answer", f"{best_constant_f1(project):.3f}", "", "", "", ""])
    print(as_markdown(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
