"""Can validation figures be trusted?"""

from benchmarks.common import parser, print_table, run_job, running_service, upload_mulan
from labelfront import Client


def honesty(client: Client, name: str) -> list[object]:
    metrics = run_job(client, **upload_mulan(client, name))["metrics"]
    row: list[object] = [name]
    for key in ("macro_f1", "micro_f1"):
        validation, test = metrics["validation"][key], metrics["test"][key]
        row += [validation, test, f"{validation - test:+.3f}"]
    return row


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    with running_service() as client:
        print_table(
            "Validation against test",
            ["set", "validation macro-F1", "test", "gap", "validation micro-F1", "test", "gap"],
            [honesty(client, name) for name in (["yeast"] if quick else ["yeast", "bibtex"])],
        )


if __name__ == "__main__":
    main()
