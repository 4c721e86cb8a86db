from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def create_singletons(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for name in ("Revision", "Policy"):
        apps.get_model("gifts", name).objects.using(schema_editor.connection.alias).create()


class Migration(migrations.Migration):
    dependencies = [("gifts", "0001_initial")]
    operations = [migrations.RunPython(create_singletons, migrations.RunPython.noop)]
