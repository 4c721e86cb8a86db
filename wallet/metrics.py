from django.conf import settings
from prometheus_client import Counter

drained_orders = Counter(
    "giftroom_drained_orders", "Orders taken from the journal into MySQL.", ["shard"]
)
voided_orders = Counter("giftroom_voided_orders", "Orders that ended as voided.", ["shard"])
closed_epochs = Counter("giftroom_closed_epochs", "Epochs that were ended.", ["shard"])
loaded_wallets = Counter("giftroom_loaded_wallets", "Wallets loaded from MySQL.", ["shard"])
unreplicated_batches = Counter(
    "giftroom_unreplicated_batches", "Batches answered before a slow replica had them.", ["shard"]
)

# Prometheus sees no increase in a series that begins with its first event.
for _counter in (
    drained_orders,
    voided_orders,
    closed_epochs,
    loaded_wallets,
    unreplicated_batches,
):
    for _shard in settings.SHARDS:
        _counter.labels(_shard)
