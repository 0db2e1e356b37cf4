"""Model files of format versions 1 and 2, as today's records.

They are zip archives of `ctxdet.json` and numbered NumPy arrays. The JSON is a tree of tagged
tuples, dicts and objects, where an object has the attributes that its class had then.
"""

import io
import json
import zipfile
from dataclasses import asdict
from typing import Any

import numpy as np

from ctxdet._utils.arrays import Floats
from ctxdet._utils.files import PathLike
from ctxdet._utils.records import Record
from ctxdet.errors import InputError
from ctxdet.learn.kernels import Expansion, Kernel, KernelBasis, term_record
from ctxdet.rescore.box_head import BoxHead, EdgeModel
from ctxdet.rescore.checks.profile import Profile
from ctxdet.rescore.prior import Prior
from ctxdet.rescore.score_head import MMC, ScoreHead

# The scales that those releases gave each column.
_SCALES = {
    "geometry": "1 1 3 .35 1 1 .4 .4 .4 .4",
    "size": "1 1 1 .7 .7 .7 .7",
    "overlap": "1 2 3 2 1 1 1 1 1 1 1 .5 1 1 .5 2 1 .5 .5 .3 .4 .5 .2 .6 3 .4",
    "heat": "2 2 1 2 1 2 1 1 1 1 1 1 .5 .1 .25",
    "shape": ".3 .3 .3 .3 .3 .5 .5 .5 .5",
}
# A localizer's box features: the box, its quarters and four strips, those eight at length 0.6 where
# today's are 0.5; then its shape, and last a constant of 3.
_PART_LENGTHS, _CONSTANT = 0.6 / 0.5, 3
_BANDS = [(0, 0, 1 / divisor, 1 / divisor, 0, 0) for divisor in (1, 2, 4, 7)]  # for every class


def migrated(path: PathLike, most_bytes: int) -> Record:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > most_bytes:
            raise InputError(f"it unpacks to more than {most_bytes // 2**30} GiB")
        description = json.loads(archive.read("ctxdet.json"))
        # Only reading a member to its end checks its sum, and a header may be damaged.
        names = (name for name in archive.namelist() if name.endswith(".npy"))
        arrays = {name: np.lib.format.read_array(io.BytesIO(archive.read(name))) for name in names}
    old = _restored(description["model"], arrays)
    settings = {key: value for key, value in old.items() if not key.endswith("_")}
    common = {"settings": settings, "classes": old["classes_"], "threshold": old["threshold_"]}
    convert = {"HogDetector": _hog, "Localizer": _localizer, "Rescorer": _rescorer}
    return common | convert[description["export"]](old)


def _restored(node: Any, arrays: dict[str, Floats]) -> Any:
    """Objects become dicts, and extractors their records."""
    match node:
        case list(items) | {"tuple": items}:
            return [_restored(item, arrays) for item in items]
        case {"array": position}:
            return arrays[f"{position}.npy"]
        case {"class": "codebook", "state": state}:
            return _restored(state["centres"], arrays)
        case {"class": "sift words", "state": state}:
            fields = {key: value for key, value in state.items() if value is not None}
            return {"name": "sift", "branches": 1} | _restored({"dict": fields}, arrays)
        case {"class": "dinov2", "state": state}:
            unpinned = {"name": "backbone", "revision": None, "fingerprint": None}
            return (
                unpinned
                | {"middle_layer": False, "int8": False}
                | _restored({"dict": state}, arrays)
            )
        case {"dict": items} | {"state": items}:
            return {key: _restored(item, arrays) for key, item in items.items()}
    return node


def _hog(old: Record) -> Record:
    return {"model": "hog", "class_models": list(old["models_"].values())}


def _basis(old: Record) -> KernelBasis:
    kernel: Kernel = "chi2" if old["kind"] == "chi2" else "gaussian"
    return KernelBasis(kernel, old["landmarks"], old["width"])


def _scaled_cue(name: str) -> Record:
    return {"name": name, "scales": np.array(_SCALES[name].split(), dtype=np.float32)}


def _rescorer(old: Record) -> Record:
    describer, shared_bases = old["describer_"], dict[str, KernelBasis]()

    def expansion(term: Record, shared_as: str | None = None) -> Expansion:
        basis = _basis(term["basis"])
        basis = shared_bases.setdefault(shared_as, basis) if shared_as else basis
        return Expansion(basis, term["coefficients"], term["constant"])

    models = dict.fromkeys(describer["classes"], MMC())
    for name, model in old["models_"].items():
        shares = model["shares_bases"]
        terms = {cue: expansion(t, cue if shares else None) for cue, t in model["terms"].items()}
        confidence = expansion(model["confidence"]) if model["confidence"] else None
        models[name] = MMC(model["alpha"], model["bias"], terms, confidence)
    head = ScoreHead.of(list(models.values())).record

    def cue(name: str) -> Record:
        record = _scaled_cue(name) if name in _SCALES else {"name": name}
        record |= describer["projections"].get(name, {})
        if name == "heat":
            record["probe"] = describer["probe"]["weights"]
        if name in ("classes", "relations"):
            record["slots"] = list(range(len(describer["classes"]) + 1))
        if name == "polar":
            record |= {key: describer[key] for key in ("directions", "radii")}
        if describer["paper_polar"]:
            record["mean"] = np.mean([t["landmarks"].mean(axis=0) for t in head["terms"]], axis=0)
        return record

    stage = {key: describer[key] for key in ("classes", "prior", "dimension")}
    stage |= {"cues": list(map(cue, old["cues_"])), "score_head": head, "box_head": None}
    stage["scores_moved_boxes"] = False
    return {
        "model": "rescorer",
        "recipe": "paper" if describer["paper_polar"] else "default",
        "extractor": old["extractor_"],
        "second_stage": stage,
        "second_detector": None,
        "class_ids": old["class_ids_"],
        "conventions": old.get("conventions_"),
        "profile": old.get("profile_") or asdict(Profile.guessed(Prior(**describer["prior"]))),
        "report": old["report_"],
    }


def _localizer(old: Record) -> Record:
    basis, models = _basis(old["basis_"]), list(old["models_"].values())
    global_terms = {
        label: Expansion(basis, *own["global_term"]) for label, own in enumerate(models)
    }
    report_keys = ("kernel_weights", "converged", "passes", "gap")
    refiners = [model["refinement"] for model in models if model["refinement"]]
    proposer = old["layout_"] | {
        "name": "search",
        "weighting": old["kernel_weights"],
        "cost": old["cost_"],
        "seed": old["seed"],
        "of_each_size": bool(refiners),
        "classes": old["classes_"],
        "grid_side": 32,
        "bands": np.array([_BANDS] * len(models), dtype=np.float32),
        "weights": np.array([model["box_weights"] for model in models]),
        "global_term": term_record(global_terms),
        "reports": [{key: model[key] for key in report_keys} for model in models],
    }
    search = {
        "classes": old["classes_"],
        "proposer": proposer,
        "second_stage": _refinement(refiners, basis, old["classes_"]) if refiners else None,
        "max_ious": [0.3] * len(models),
        "slopes": [1.0] * len(models),
        "intercepts": [0.0] * len(models),
    }
    parts = {"search": search, "dense": None, "report": None}
    return {"model": "localizer", "extractor": old["extractor_"]} | parts


def _refinement(refiners: list[Record], basis: KernelBasis, classes: list[str]) -> Record:
    """A refiner's weights have a row for each edge, and then one for the log-odds."""
    dimension = basis.landmarks.shape[1]
    edge_models, models = [], []
    for refiner in refiners:
        ends = [dimension, 5 * dimension, 9 * dimension, -1]
        box, quarters, strips, shape, constant = np.hsplit(refiner["weights"], ends)
        window, edges = np.hstack([box, _PART_LENGTHS * quarters]), _PART_LENGTHS * strips
        weights, biases = (
            {"window": window, "edges": edges, "shape": shape},
            _CONSTANT * constant[:, 0],
        )
        edge_models.append(EdgeModel({cue: rows[:4] for cue, rows in weights.items()}, biases[:4]))
        terms = {cue: Expansion(None, rows[4], 0.0) for cue, rows in weights.items()}
        terms["image"] = Expansion(basis, *refiner["global_term"])
        models.append(MMC(refiner["search_weight"], float(biases[4]), terms))
    cues = [{"name": name, "length": None} for name in ("window", "edges")]
    cues += [_scaled_cue("shape"), {"name": "image", "length": None, "unit_length": False}]
    return {
        "classes": classes,
        "prior": {"form": "margin", "probabilities": False, "mean": 0.0, "deviation": 1.0},
        "dimension": dimension,
        "cues": cues,
        "score_head": ScoreHead.of(models).record,
        "box_head": BoxHead.of(edge_models).record,
        "scores_moved_boxes": True,
    }
