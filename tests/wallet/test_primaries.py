from collections import Counter

import pytest
from django.core.exceptions import ImproperlyConfigured

from giftroom.addresses import broker_at, databases_at
from tests.wallet.helpers import cache
from wallet.cache.addresses import Address
from wallet.cache.primaries import SLOTS, slot_of, spread_tag


def test_a_tag_has_the_slot_that_redis_gives_it():
    assert slot_of("123456789") == 0x31C3  # the example in the Cluster specification


@pytest.mark.parametrize("primaries", [3, 4, 5, 6, 8, 12])
def test_any_number_of_shards_lies_evenly_over_the_primaries(primaries):
    load = Counter(dict.fromkeys(range(primaries), 0))
    for number in range(64):
        load[slot_of(spread_tag(f"shard{number}")) * primaries // SLOTS] += 1
        assert max(load.values()) - min(load.values()) <= (1 if number < 8 else 2)


def test_a_sentinel_url_gives_every_client_its_options():
    url = "rediss+sentinel://app:p%40ss@a,[::1]:7/main?sentinel_password=other&ssl_ca_certs=/ca"
    address = Address.of(url)
    broker, options, tls = broker_at(url)

    assert address.url_of(("::1", 9)) == "rediss://app:p%40ss@[::1]:9?ssl_ca_certs=%2Fca"
    assert (address.server_options["password"], address.server_options["ssl"]) == ("p@ss", True)
    assert broker == "sentinel://app:p%40ss@a:26379/0;sentinel://app:p%40ss@[::1]:7/0"
    assert (options["master_name"], options["sentinel_kwargs"]["password"]) == ("main", "other")
    assert tls == {"ssl_cert_reqs": "required", "ssl_ca_certs": "/ca"}


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis+sentinal://a/main", "not .sentinal"),
        ("redis+sentinel://a,b", "primary's name"),
        ("redis+sentinel://a;b:c/main", "host:port"),
        ("redis+sentinel://a,,b/main", "host:port"),
        ("redis+cluster://a", "cannot be a Cluster"),
    ],
)
def test_a_wrong_url_for_the_bus_is_explained(url, advice):
    with pytest.raises(ImproperlyConfigured, match=advice):
        broker_at(url)


def test_a_database_url_names_a_standby_and_a_replica():
    databases = databases_at({"shard0": "mysql://u:p@a/books?standby=b&replica=c:7"})
    primary, replica = databases["shard0"], databases["shard0-replica"]

    assert primary["SERVERS"] == [("a", 3306), ("b", 3306)]
    assert (replica["SERVERS"], replica["NAME"]) == ([("c", 7)], "books")
    assert not {"standby", "replica"} & primary["OPTIONS"].keys()


def test_a_primary_that_was_a_replica_in_between_has_lost_its_epoch(shards):
    epoch = cache()
    assert epoch.status().is_open
    epoch.redis.replicaof("127.0.0.1", epoch.redis.get_connection_kwargs()["port"])
    epoch.redis.replicaof("NO", "ONE")

    assert not epoch.status().is_open
