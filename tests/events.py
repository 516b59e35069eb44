"""An invented event whose stories are known."""

import pandas as pd

CLAIMS = {
    "dam": "Engineers warn the Varnholt dam has cracked and will burst before midnight",
    "tap": "Hospitals report poisoned tap water making children sick across Eastmoor",
    "zoo": "Lions escaped from the flooded zoo are roaming Kestrel Park",
    "aid": "Volunteers needed to hand out blankets at the central library shelter",
}
OPENINGS = ["", "Breaking: ", "Wow. ", "Just heard: ", "RT ", "Please share! ", "So ", "Update - "]
ENDINGS = ["", " says my cousin", " #storm", "!!", " apparently"]
START = pd.Timestamp("2024-03-01 08:00", tz="UTC")


def story_posts(name, count, first_minute=0, every=7):
    """Rewordings of one claim, whose ids start with its name."""
    return [
        {
            "id": f"{name}-{n}",
            "text": f"{OPENINGS[n % 8]}{CLAIMS[name]}{ENDINGS[n // 8 % 5]}",
            "time": (START + pd.Timedelta(minutes=first_minute + n * every)).isoformat(),
            "author": f"{name}fan{n % 3}",
            "url": f"https://posts.example/{name}/{n}",
        }
        for n in range(count)
    ]


def event():
    """Three stories over four hours, and one that breaks out in the last ten minutes."""
    older = [*story_posts("dam", 30), *story_posts("tap", 20, 5), *story_posts("aid", 12, 10, 20)]
    return [*older, *story_posts("zoo", 9, 232, 1)]
