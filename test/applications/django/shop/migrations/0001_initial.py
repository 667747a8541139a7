from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Customer",
            [
                ("id", models.AutoField(primary_key=True)),
                ("name", models.CharField(max_length=20)),
                ("email", models.CharField(max_length=80, null=True)),
                ("fax", models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            "Product",
            [
                ("id", models.AutoField(primary_key=True)),
                ("name", models.CharField(max_length=40, db_index=True)),
                ("price", models.CharField(max_length=10)),
            ],
        ),
        migrations.CreateModel(
            "Order",
            [
                ("id", models.AutoField(primary_key=True)),
                ("customer", models.ForeignKey("Customer", models.CASCADE)),
                ("quantity", models.IntegerField()),
                ("note", models.TextField(null=True)),
            ],
        ),
    ]
