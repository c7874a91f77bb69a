"""The options for sharing work out."""

from tokenproof._base.options import Settings, option


class ClusterSettings(Settings):
    section = "Ray"

    ray: bool = option(
        False, "Share the work among worker processes on this machine, through Ray.", decides=False
    )
    ray_address: str | None = option(
        None, "Share the work on the Ray cluster at this address.", decides=False
    )
    worker_cpus: int | None = option(
        None, "CPUs for each of Ray's workers. Default: up to 4.", ge=1, decides=False
    )
