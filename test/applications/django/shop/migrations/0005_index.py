from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("shop", "0004_relations")]
    operations = [
        AddIndexConcurrently(
            "Product", models.Index(fields=["-price", "name"], name="dearest_first")
        )
    ]
