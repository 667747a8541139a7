"""Changes of schema and of rows, mixed in one transaction."""

from django.db import migrations, models
from django.db.migrations import RunSQL


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_rows")]
    operations = [
        migrations.RemoveField("Customer", "fax"),
        migrations.RenameField("Customer", "name", "full_name"),
        migrations.AlterField("Customer", "full_name", models.CharField(max_length=80)),
        RunSQL(
            "UPDATE shop_customer SET email = id || '@example.org' WHERE email IS NULL",
            RunSQL.noop,
        ),
        migrations.AlterField(
            "Customer", "email", models.CharField(max_length=80, unique=True)
        ),
        migrations.AlterField("Product", "name", models.CharField(max_length=40)),
        migrations.AlterField(
            "Product", "price", models.DecimalField(max_digits=8, decimal_places=2)
        ),
        migrations.AddField("Product", "details", models.JSONField(default=dict)),
        # This table has a deferred foreign key, whose checks would block an ALTER.
        migrations.RemoveField("Order", "note"),
        RunSQL("UPDATE shop_order SET quantity = quantity * 2", RunSQL.noop),
        migrations.AlterField(
            "Order", "quantity", models.PositiveIntegerField(db_index=True)
        ),
    ]
