"""Which of a post's copies people are shown. Copies share their wording, but may link to different things."""

import pandas as pd

from datamodules.duplicates import wording_stem
from rumorsift.store.ledger import Ledger


def texts_to_show(ledger: Ledger, posts: pd.DataFrame, rows: pd.DataFrame) -> dict[str, str]:
    """Return, by the ledger's id, the copy that was shown so far, where the table now offers another as the post.

    Where that copy has left the table and nobody has judged it, the table's takes its place.
    """
    ids, links, answers = ledger.posts(), ledger.links(), ledger.answers()
    offered = zip(posts["wording"].tolist(), posts["links"].tolist(), strict=True)
    changed = {wording: own for wording, own in offered if own != links[wording]}
    copies = rows.loc[rows["wording"].isin(changed), ["wording", "links", "text"]].to_numpy()
    shown = {wording: text for wording, own, text in copies if own == links[wording]}
    gone = [wording for wording in changed if wording not in shown and ids[wording] not in answers]
    ledger.update_posts((wording, changed[wording], wording) for wording in gone)
    return {ids[wording]: text for wording, text in shown.items()}


def complete_format_2(ledger: Ledger, rows: pd.DataFrame) -> None:
    """Give each post of format 2 the whole wording and the links of the row that was shown for it.

    That format knew a post by its wording's stem, which different posts can share. The others among them become new
    posts, so a label stays with the text that it was given to.
    """
    if not (stems := {wording for wording, links in ledger.links().items() if links is None}):
        return
    ids, candidates = ledger.posts(), []
    for line, (id_, wording, links) in enumerate(rows[["wording", "links"]].itertuples()):
        if (stem := wording_stem(wording)) in stems:
            id_ = stem if id_ == wording else id_
            # It showed the row of that id or, if the rows have been renumbered, the first with the least id.
            candidates.append((id_ != ids[stem], id_, line, (wording, links, stem)))
    ledger.update_posts({change[-1]: change for *_, change in sorted(candidates, reverse=True)}.values())
