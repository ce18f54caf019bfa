"""For each code with which a job or a dataset can fail: whether a retry can help, and what can."""

from typing import NamedTuple


class Advice(NamedTuple):
    retryable: bool  # whether the same data and spec can succeed another time
    remedy: str | None  # what to change, or what to do before a retry


def _each(codes: str, retryable: bool, remedy: str | None = None) -> dict[str, Advice]:
    return dict.fromkeys(codes.split(), Advice(retryable, remedy))


_ADVICE = {
    **_each("label_failed preparation_failed task_failed data_lost internal_error", True),
    **_each("database_unavailable storage_unavailable ray_lost", True),
    **_each("runner_crashed out_of_memory", True, "If it happens again, add memory."),
    **_each("no_workers", True, "First mend what keeps the workers from starting."),
    **_each("disk_full", True, "First free some space."),
    **_each(
        "storage_refused source_refused bucket_not_found object_archived",
        True,
        "First mend the storage's keys or its bucket, or restore the archived file.",
    ),
    **_each("encoder_unavailable", True, "First see that the service can fetch the encoder."),
    **_each("encoder_changed", True, "First have the stored encoder deleted."),
    **_each("extra_missing", True, "First install the missing package on the service."),
    **_each("newer_format", True, "First upgrade Labelfront on every host."),
    **_each(
        "too_many_folds",
        False,
        "Under `split`, choose a fold column with fewer values, or split by `group`.",
    ),
    **_each("bad_split", False, "Choose another way or column under `split`."),
    **_each("too_few_rows", False, "Add rows, or choose another `split` or method."),
    **_each(
        "too_many_rows too_many_cells limit_exceeded model_too_large too_many_parts",
        False,
        "Use less data or another method, or ask the operator for a higher limit.",
    ),
    **_each("population_too_large", False, "Choose a smaller `population`."),
    **_each("kernel_overflow", False, "Choose another kernel, or a lower `degree` or `gamma`."),
    **_each("too_little_memory", False, "Choose a smaller encoder, or leave `fine_tune` out."),
    **_each("bad_encoder unknown_encoder no_weights", False, "Choose another encoder."),
    **_each("bad_views", False, "Choose other `views`, or leave them out."),
    **_each(
        "unknown_column no_features no_text missing_column bad_column bad_number bad_date",
        False,
        "Change how the columns are read, or choose another file.",
    ),
    **_each(
        "unknown_label unknown_labels no_labels too_few_labels no_vocabulary names_unsupported",
        False,
        "Choose other labels.",
    ),
    **_each(
        "base_has_classes base_features_differ kept_labels_would_move",
        False,
        "Train all labels again, without `base`.",
    ),
    **_each("nothing_to_train no_examples", False, "Name some labels that the data has."),
    **_each(
        "columns_differ labels_differ parts_differ options_differ format_mismatch",
        False,
        "Use files that have the same columns, and read them with the same options.",
    ),
    **_each(
        "dataset_failed dataset_deleted dataset_not_found source_changed damaged_file",
        False,
        "Upload the data again, and start a new job.",
    ),
    **_each(
        "source_not_found source_not_allowed bad_url",
        False,
        "Give a URL that the service can read, or upload the file.",
    ),
}
# Every other code is about a file or a spec, and its message names the cell or the setting.
_OTHERWISE = Advice(False, "Mend the file, its reading options or the spec, as the message says.")


def advice(code: str) -> Advice:
    return _ADVICE.get(code, _OTHERWISE)
