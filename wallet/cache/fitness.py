"""Whether a Redis server is fit to hold wallets."""

import redis
from django.conf import settings

_DECLARE = (
    "The wallet Redis does not allow CONFIG GET. State what its provider has set, for example "
    "GIFTROOM_WALLET_REDIS_DECLARED=maxmemory-policy=noeviction,appendonly=yes,appendfsync=always"
)


def faults_of(client: redis.Redis) -> list[str]:
    """What the operator must change, if anything. Raises RedisError if it cannot be asked."""
    info = client.info()
    if int(str(info["redis_version"]).split(".")[0]) < 7:
        return [f"The wallet Redis is version {info['redis_version']}. Use 7.0 or later."]
    try:
        config = client.config_get("maxmemory-policy", "appendonly", "appendfsync")
    except redis.ResponseError:
        config = settings.WALLET_REDIS_DECLARED
        if not config:
            return [_DECLARE]
    faults = []
    # What the server reports outranks what was declared.
    policy = info.get("maxmemory_policy", config.get("maxmemory-policy"))
    if policy != "noeviction":
        faults.append(
            f"The wallet Redis may evict balances (maxmemory-policy is {policy}). "
            "Set `maxmemory-policy noeviction`."
        )
    logs_every_write = (
        info.get("aof_enabled", 1)
        and config.get("appendonly") == "yes"
        and config.get("appendfsync") == "always"
    )
    has_replica = info.get("connected_slaves") or config.get("replica") == "yes"
    if not logs_every_write and not has_replica:
        faults.append(
            "The wallet Redis does not persist every write. "
            "Set `appendonly yes` and `appendfsync always`, or give it a replica."
        )
    return faults
