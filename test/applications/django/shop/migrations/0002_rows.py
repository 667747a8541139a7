from django.db import migrations


def fill(apps, editor):
    customers = apps.get_model("shop", "Customer").objects
    ada = customers.create(name="Ada", email="ada@example.org", fax="1")
    bo = customers.create(name="Bo")
    apps.get_model("shop", "Product").objects.create(name="tea", price="3.50")
    for customer in ada, bo:
        apps.get_model("shop", "Order").objects.create(
            customer=customer, quantity=1, note="gift"
        )


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
