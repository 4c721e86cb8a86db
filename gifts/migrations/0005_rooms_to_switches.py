from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def move_to_switches(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    rooms, switches, spared = (
        apps.get_model("gifts", name).objects.using(schema_editor.connection.alias)
        for name in ("Room", "Switch", "SparedRooms")
    )
    spared.create()
    origin = {"actor": "(upgrade)", "reason": "It was set on the room."}
    for room in rooms.filter(paused_by_staff=True):
        switches.create(kind="pause", room=room.id, **origin)
    for room in rooms.exclude(sends_per_second=None):
        switches.create(
            kind="limit", room=room.id, sends_per_second=room.sends_per_second, **origin
        )


class Migration(migrations.Migration):
    dependencies = [("gifts", "0004_back_office")]
    operations = [migrations.RunPython(move_to_switches)]
