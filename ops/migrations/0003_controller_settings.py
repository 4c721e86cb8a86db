from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def create_settings(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    model = apps.get_model("ops", "ControllerSettings")
    model.objects.using(schema_editor.connection.alias).create()


class Migration(migrations.Migration):
    dependencies = [("ops", "0002_back_office")]
    operations = [migrations.RunPython(create_settings, migrations.RunPython.noop)]
