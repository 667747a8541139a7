"""The manual's ways to read the past.  For "manage.py shell"."""

from django.db import connection, transaction
from django.db.models import BooleanField
from django.db.models.expressions import RawSQL

from shop.models import Product

with connection.cursor() as cursor:
    cursor.execute("SELECT relata.wait_stable()")
    (before,) = cursor.fetchone()
Product.objects.update(price=9)

then = RawSQL("relata.as_of_system(shop_product, %s)", [before], BooleanField())
print(Product.objects.filter(then).get(name="tea").price)

with transaction.atomic(), connection.cursor() as cursor:
    cursor.execute("SELECT set_config('relata.system_time', %s, true)", [str(before)])
    print(Product.objects.get(name="tea").price)

print(Product.objects.get(name="tea").price)
