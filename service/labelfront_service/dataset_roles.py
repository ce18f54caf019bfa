"""What a project's jobs have used its datasets for."""

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.tables import dataset_parts, jobs


def held_out(service: Service, project: str) -> set[str]:
    """The test sets of training jobs that no job has trained on. A scored file is not one."""
    training = jobs.c.project == project, jobs.c.model.is_(None)
    trained = sa.select(jobs.c.dataset).where(*training)
    parts = sa.select(dataset_parts.c.part).where(dataset_parts.c.whole.in_(trained))
    tested = jobs.c.test_dataset
    query = sa.select(tested).where(*training, tested.not_in(trained), tested.not_in(parts))
    with service.database.read() as connection:
        return set(filter(None, connection.scalars(query.distinct())))
