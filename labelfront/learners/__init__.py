"""The learners. Each trains one label at a time, behind the protocol in `base`."""
