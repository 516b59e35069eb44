"""Helpers for tests of comparisons: runs that were never trained, and what a page must look like."""

from contextlib import closing
from pathlib import Path

from rumorsift.energy import Cost
from rumorsift_core.run.facts import Findings, Sizes
from rumorsift_core.run.identity import Identity
from rumorsift_core.run.ledger import Ledger

CORPUS = Sizes("Corpus", 150, 100, 50)

# Each chart is drawn again inside the page, where its parts can be measured.
FAULTS = """() => {
  const faults = [];
  document.querySelectorAll("details").forEach(details => details.open = true);
  for (const table of document.querySelectorAll("table"))
    if (table.scrollWidth > table.clientWidth || table.getBoundingClientRect().right > innerWidth)
      faults.push(`too wide: ${table.innerText.slice(0, 80)}`);
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");
  const legends = [...document.images].map(image => {
    const file = new TextDecoder().decode(Uint8Array.from(atob(image.src.split(",")[1]), c => c.charCodeAt(0)));
    const svg = document.body.appendChild(new DOMParser().parseFromString(file, "image/svg+xml").documentElement);
    const frame = svg.getBoundingClientRect();
    for (const text of [...svg.querySelectorAll("text")].filter(text => text.textContent)) {
      const box = text.getBoundingClientRect();
      if (box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom)
        faults.push(`outside ${image.alt}: ${text.textContent}`);
    }
    const colours = [...svg.querySelectorAll("[id^=legend] > [id^=line2d]")].map(
      line => getComputedStyle(line.querySelector(":scope > path, use")).stroke);
    if (new Set(colours).size < colours.length) faults.push(`drawn alike in ${image.alt}: ${colours}`);
    const names = [...svg.querySelectorAll("[id^=legend] > [id^=text], [id^=ytick] > [id^=text]")].map(
      name => name.textContent.replace(/\\s+/g, ""));
    svg.remove();
    return names;
  });
  return [faults, legends];
}"""


def write_run(folder, identity, data, scores, config=None, kwh=0.001, advisers=None, others=None):
    """Write the ledger of a finished run with these accuracies by label count, and a list for any other figure."""
    Path(folder).mkdir(parents=True)
    with closing(Ledger(Path(folder, "labels.sqlite"), create=True)) as ledger, ledger.transaction():
        ledger.identity, ledger.budget, ledger.data, ledger.config = identity, min(scores), data, config or {}
        ledger.findings = Findings(advisers=advisers or {})
        for number, (labels, accuracy) in enumerate(scores.items()):
            names = ("accuracy", "macro_f1", "accuracy_without_duplicates", "precision", "recall", "f1")
            figures = dict.fromkeys((*names, "average_precision"), accuracy)
            figures |= {"majority_accuracy": 0.5, "near_duplicates": 0.1}
            figures |= {name: values[number] for name, values in (others or {}).items()}
            cost = Cost(2, kwh, kwh and kwh / 2, "Estimated.")._asdict()
            ledger.rounds.add({"round": number, "labels": labels} | figures | cost, [], "")


def save(
    name,
    strategy,
    seed,
    accuracies,
    checksum="aaaa",
    first=10,
    data=CORPUS,
    config=None,
    corpus=None,
    others=None,
    **settings,
):
    """Write a run in ``runs``, with ten more labels in each round."""
    settings = {
        "model": "DDT",
        "active.strategy": strategy,
        "active.initial": first,
        "seed_everything": seed,
    } | settings
    if corpus:
        settings["data"] = corpus
    scores = {first + 10 * number: accuracy for number, accuracy in enumerate(accuracies)}
    write_run(
        Path("runs", name),
        Identity(settings, list(settings), {"target": checksum}),
        data,
        scores,
        config,
        others=others,
    )


def inspect_page(browser, path):
    """Return what is wrong with a page in a 1,280 px window, and the names in each chart, without their spaces."""
    with closing(browser.new_page(viewport={"width": 1280, "height": 900})) as page:
        page.goto(Path(path).absolute().as_uri())
        return page.evaluate(FAULTS)
