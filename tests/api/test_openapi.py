import subprocess
import sys

from tests.services import ok


def test_schemathesis_finds_no_server_error_and_no_schema_violation(service, tmp_path):
    """With real ids, so that it gets past the 404s. Deletion and new jobs get ids of its own."""
    dataset = service.dataset()
    job = service.train(dataset, method="mo-svm")["id"]
    (tmp_path / "schemathesis.toml").write_text(
        f"""
        [[operations]]
        include-path-regex = "^/v1/jobs/.+"
        exclude-method = "DELETE"
        parameters = {{ "path.id" = "{job}" }}
        """
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_headers_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    command += ["--checks", checks, "--seed", "1", "--max-examples", "15"]
    command += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-8000:] + ended.stderr


def test_every_operation_is_described(service):
    paths = ok(service.http.get("/openapi.json"))["paths"]
    operations = [operation for methods in paths.values() for operation in methods.values()]
    assert all(operation["description"] and operation["tags"] for operation in operations)
    assert "HTTPValidationError" not in str(paths)
