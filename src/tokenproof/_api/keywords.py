"""Each call's options, as an editor sees them. scripts/keywords.py writes this file."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Required, TypedDict


class _Keywords(TypedDict, total=False):
    pass


class _DataKeywords(_Keywords, total=False):
    text_column: str | int | None
    pair_column: str | int | None
    label_column: str | int | None
    header: bool | None
    header_line: int | None
    sheet: str | None
    encoding: str | None
    limit: int | None
    seed: int | None


class DemoKeywords(_Keywords, total=False):
    device: str | None
    precision: Literal["auto", "fp32", "bf16"] | None


class _ModelKeywords(DemoKeywords, total=False):
    batch_size: int | None
    max_length: int | None
    problem_type: Literal["single_label_classification", "multi_label_classification", "regression"] | None
    classes: Sequence[str] | None
    parse_special_tokens: bool | None


class _ReadingKeywords(_ModelKeywords, total=False):
    prompt: str | None
    label_words: Sequence[str] | None
    max_calls: int | None
    samples: int | None


class _MethodKeywords(_Keywords, total=False):
    steps: int | None
    tolerance: float | None
    baseline: Literal["zero", "mask", "pad"] | None
    log_odds: bool | None


class _ClusterKeywords(_Keywords, total=False):
    ray: bool | None
    ray_address: str | None
    worker_cpus: int | None


class _ExplainOptions(_Keywords, total=False):
    method: str | None
    unit: Literal["word", "token"] | None
    pool: Literal["sum", "mean"] | None
    target: str | int | None
    id_column: str | int | None


class _LoopOptions(_Keywords, total=False):
    epochs: float | None
    lr: float | None
    eval_limit: int | None
    group_by_length: bool | None


class _FitOptions(_Keywords, total=False):
    recipe: Literal["default", "paper"] | None
    dropout: bool | None
    weight_decay: float | None
    init: Literal["bert", "torch"] | None
    new_head: bool | None
    embeddings: str | os.PathLike[str] | None


class _MeasureOptions(_Keywords, total=False):
    transfer: Sequence[str] | None
    occlusion_budget: int | None
    rationale_column: str | None


class _ManipulateOptions(_Keywords, total=False):
    goal: Required[str]
    method: Sequence[str] | None
    loss: str | None
    words: Sequence[str] | None
    position: int | None
    k: int | None
    by_class: bool | None
    park_at: float | None
    share: float | None
    weight: float | None
    anchor: float | None
    order: int | None
    normalize: bool | None
    special_tokens: bool | None
    target_cls: bool | None
    averaging: Literal["equations", "authors"] | None


class _AttackOptions(_Keywords, total=False):
    budget: float | None
    synonyms: str | os.PathLike[str] | Mapping[str, Any] | Callable[..., Any] | None
    constraints: str | Callable[..., Any] | Sequence[str | Callable[..., Any]] | None


class _PerturbOptions(_AttackOptions, total=False):
    method: str | None
    search: str | Callable[..., Any] | None
    against: Sequence[str] | None
    transfer: Sequence[str] | None
    judges: Sequence[str] | None
    candidates: int | None
    beam_width: int | None
    tagger: Literal["hanta", "spacy"] | None
    min_similarity: float | None
    min_word_similarity: float | None
    masked_model: str | None
    encoder: str | None
    nli_model: str | None
    language_model: str | None


class _AuditOptions(_AttackOptions, total=False):
    method: Sequence[str] | None
    words: Sequence[str] | None
    interactions: bool | None
    swap: str | os.PathLike[str] | Sequence[str] | None
    triggers: bool | None
    vocabulary: str | os.PathLike[str] | None
    trigger_budget: int | None
    fail_on: Literal["warn", "inconclusive", "fail"] | None
    forbid: Sequence[str] | None
    min_accuracy: float | None
    max_flips: float | None
    threshold: Sequence[str] | None
    synonyms: str | os.PathLike[str] | Mapping[str, Any] | Callable[..., Any] | None
    occlusion_budget: int | None
    attack_rows: int | None
    rationale_column: str | None
    id_column: str | int | None


class _RepairOptions(_AttackOptions, total=False):
    remove: Sequence[str] | None
    swap: str | os.PathLike[str] | Sequence[str] | None
    align: bool | None
    harden: bool | None
    method: Sequence[str] | None
    weight: float | None
    occlusion_budget: int | None
    attack_rows: int | None


class _StudyOptions(_Keywords, total=False):
    size: Literal["small", "full"] | None
    data_folder: str | os.PathLike[str] | None
    cell_folder: str | os.PathLike[str] | None
    override: Sequence[str] | None
    only: Sequence[str] | None
    keep_models: bool | None
    dry_run: bool | None


class _LoopKeywords(_ModelKeywords, _DataKeywords, _LoopOptions, total=False):
    pass


class TrainKeywords(_LoopKeywords, _FitOptions, total=False):
    pass


class ExplainKeywords(
    _ClusterKeywords, _ReadingKeywords, _DataKeywords, _MethodKeywords, _ExplainOptions, total=False
):
    pass


class CompareKeywords(_ModelKeywords, _DataKeywords, _MethodKeywords, _MeasureOptions, total=False):
    log_odds: bool | None


class ManipulateKeywords(CompareKeywords, TrainKeywords, _ManipulateOptions, total=False):
    pass


class PerturbKeywords(
    _ClusterKeywords, _ReadingKeywords, _DataKeywords, _MethodKeywords, _PerturbOptions, total=False
):
    pass


class AuditKeywords(
    _ClusterKeywords, _ReadingKeywords, _DataKeywords, _MethodKeywords, _AuditOptions, total=False
):
    pass


class RepairKeywords(_LoopKeywords, _MethodKeywords, _RepairOptions, total=False):
    log_odds: bool | None


class StudyKeywords(_ClusterKeywords, DemoKeywords, _StudyOptions, total=False):
    pass
