"""The runner that `labelfront serve` supervises."""

from labelfront_service import logs
from labelfront_service.runner.process import run_runner, stop_with_parent
from labelfront_service.settings import Settings

settings = Settings()
logs.configure(settings.log_format)
run_runner(settings, stop_with_parent())
