"""A ready view of a Weights & Biases project."""

NAME = "Arms compared"
SCORES = {"round/accuracy": "Accuracy", "round/macro_f1": "Macro F1", "round/average_precision": "Average precision"}
AXES = {
    "labels": "Labels",
    "spent/percent_labelled": "Labelled (% of the event)",
    "spent/words": "Words labelled",
    "spent/wh": "Energy so far (Wh)",
}
COMPARISON = "comparison"
"""The job type of the run that holds a report's tables."""


def save_dashboard(entity: str, project: str) -> str:
    """Save a new view with each score against the labels and their cost, a line for each arm. Return its URL."""
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as views

    mean_of_group = {"groupby": "Group", "aggregate": True, "groupby_aggfunc": "mean", "groupby_rangefunc": "stderr"}
    sections = []
    for x, x_title in AXES.items():
        plots = [panels.LinePlot(title, x, [y], title_x=x_title, **mean_of_group) for y, title in SCORES.items()]
        sections.append(views.Section(name=x_title, panels=plots, is_open=True))

    runs = views.RunsetSettings(groupby=[views.Metric("Group")], filters=f"Metric('JobType') != '{COMPARISON}'")
    settings = views.WorkspaceSettings(x_axis="labels", max_runs=50)
    view = views.Workspace(entity, project, NAME, sections=sections, settings=settings, runset_settings=runs)
    return view.save().url
