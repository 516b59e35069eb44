"""What the fork server does once, so that none of the processes that it starts need."""

import gc
import io
from contextlib import redirect_stdout, suppress

import simplemma

from rumorsift.cli.imports import import_command
from rumorsift.cli.main import main
from rumorsift_core.language import detect_language
from tests.support import CONFIGS, DEMO_POSTS, cache_lookups

MODULES = ["rumorsift.cli.sweep", "rumorsift.cli.predict", "transformers.models.bert.modeling_bert", "pyarrow.parquet"]
MODULES += ["anyio._backends._asyncio", "pydantic.v1", "uvicorn.protocols.http.auto"]  # for the page's server

for name in MODULES:
    import_command(name)
with redirect_stdout(io.StringIO()):
    main(["read", str(DEMO_POSTS)])
    for command in (["fit", f"--config={CONFIGS / 'demo.yaml'}"], ["label", "posts.csv"]):  # each builds its parser
        with suppress(SystemExit):
            main([*command, "--print_config"])
cache_lookups()
detect_language(["It loads its model."])
simplemma.lemmatize("dictionaries", lang="en")
gc.freeze()
