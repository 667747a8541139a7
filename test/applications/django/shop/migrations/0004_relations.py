from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0003_columns")]
    operations = [
        migrations.RenameModel("Order", "Purchase"),
        migrations.AlterField("Purchase", "id", models.BigAutoField(primary_key=True)),
        migrations.AddField(
            "Purchase",
            "product",
            models.ForeignKey("Product", models.PROTECT, null=True),
        ),
        migrations.AlterUniqueTogether("Purchase", [("customer", "product")]),
        migrations.CreateModel("Tag", [("name", models.SlugField(primary_key=True))]),
        migrations.AddField("Product", "tags", models.ManyToManyField("Tag")),
        migrations.AddConstraint(
            "Product", models.CheckConstraint(check=models.Q(price__gt=0), name="paid")
        ),
    ]
