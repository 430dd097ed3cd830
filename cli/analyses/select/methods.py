"""The methods paragraph of a selection."""

from collections.abc import Iterator
from typing import Any

from heldout.cli.analyses.select.summary import STOPS, fold_kind, is_first_untested
from heldout.cli.analyses.select.wording import MOST_NAMES, HonestScore, learner_name, length
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted, listed

METRICS = {
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "r2": "R² against the mean of each fold's training rows",
    "log_loss": "log loss",
    "brier": "the Brier score",
    "auc": "the AUC of the presence-absence pairs within each fold",
    "deviance": "mean Poisson deviance",
}
KNNDM = "kNNDM (Linnenbrink et al. 2024)"


def methods(artifact: Artifact) -> str:
    parts = _data, _model, _folds, _search, _validation
    return " ".join(sentence for part in parts for sentence in part(artifact))


def _data(artifact: Artifact) -> Iterator[str]:
    spec, summary = artifact.manifest.spec, artifact.summary
    presence = f" (presence: {spec['positive']})" if spec.get("positive") is not None else ""
    yield (
        f"We selected predictors of {spec['response']}{presence} from "
        f"{counted(summary['n_candidates'], 'candidate')} "
        f"({listed(spec['candidates'], MOST_NAMES)}) by forward selection, using "
        f"{summary['n_rows'] - summary['n_dropped']:,} complete rows of {summary['n_rows']:,}."
    )


def _model(artifact: Artifact) -> Iterator[str]:
    spec = artifact.manifest.spec
    kind, family = spec["learner"]["kind"], spec["family"]
    yield f"The learner was {learner_name(kind, family)}{_settings(artifact)}."
    if family != "gaussian" and kind != "linear":
        held = "between 0 and 1" if family == "binomial" else "at 0 or more"
        fitted = "It was fitted by squared error, and its" if kind != "external" else "Its"
        yield f"{fitted} predictions were held {held}."
    if always := spec.get("always"):
        yield f"Every model included {listed(always, MOST_NAMES)}; the null model had no more."
    else:
        yield f"The null model was the {'weighted local' if kind == 'gwr' else 'training'} mean."


def _settings(artifact: Artifact) -> str:
    spec = artifact.manifest.spec
    learner: dict[str, Any] = spec["learner"]
    match learner["kind"]:
        case "gwr":
            size, unit = learner["bandwidth"], "neighbours" if learner["adaptive"] else "m"
            bandwidth = "tuned on the folds" if size == "auto" else f"{size:g} {unit}"
            return f" ({learner['kernel']} kernel, bandwidth {bandwidth})"
        case "forest":
            return (
                f" ({counted(learner['trees'], 'tree')}, mtry "
                f"{learner['mtry'] or 'the root of the number of variables'}, nodes of more than "
                f"{learner['min_node_size']} draws split, seed {spec['seed']})"
            )
        case "linear" if spec["family"] != "gaussian":
            return ", with a normal prior of SD 2.5 on each scaled coefficient"
    return ""


def _folds(artifact: Artifact) -> Iterator[str]:
    spec, summary, kind = artifact.manifest.spec, artifact.summary, fold_kind(artifact)
    folds = {
        "supplied": "supplied folds",
        "blocks": f"folds of whole blocks from a grid of {summary['grid_nx']} by "
        f"{summary['grid_ny']}",
        "knndm": f"folds matched to the prediction domain by {KNNDM}",
        "random": f"random folds (seed {spec['seed']})",
    }[kind]
    metric = METRICS[summary["metric"]]
    yield f"Each set was scored by {metric}, pooled over {summary['k']} {folds}."
    if kind == "random" and spec["method"] == "knndm":
        yield f"{KNNDM} chose random folds, as it did not find the points clustered in the domain."
    if spec["buffer"]:
        yield f"Rows within {spec['buffer']:,.10g} m of a held-out row were not trained on."
    if (matched := summary.get("match_distance")) is not None:
        yield (
            "The Wasserstein distance between the held-out points' and the domain's distances to "
            f"the nearest training point was {length(matched)}."
        )


def _search(artifact: Artifact) -> Iterator[str]:
    spec = artifact.manifest.spec
    rule = f"A variable had to gain more than {spec['tol']:g}"
    if spec["se_mult"] is not None:
        rule += f", with a mean gain by fold of more than {spec['se_mult']:g} × its standard error"
    if is_first_untested(artifact):
        rule += "; the first was exempt, and the finished set was tested against the null model"
    yield f"{rule}. Selection stopped because {STOPS[artifact.summary['stop_reason']]}."


def _validation(artifact: Artifact) -> Iterator[str]:
    spec = artifact.manifest.spec
    if spec["outer"]:
        made = f"made by {KNNDM}" if spec["method"] == "knndm" else "of whole blocks"
        yield (
            f"To score it, the whole selection was repeated in "
            f"{artifact.manifest.tables['outer'].rows} outer folds "
            f"{made if spec['outer']['k'] else 'that we supplied'}."
        )
    elif spec["select_on"] == "split":
        yield "It used one spatial half of the rows, and the other was kept to score it."
    else:
        yield "No rows were kept apart from the selection, so its score is optimistic."
        return
    if HonestScore.of(artifact) is None:
        yield "That score could not be computed."
