from django.db import models


class Customer(models.Model):
    id = models.AutoField(primary_key=True)
    full_name = models.CharField(max_length=80)
    email = models.CharField(max_length=80, unique=True)


class Tag(models.Model):
    name = models.SlugField(primary_key=True)


class Product(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=40)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    details = models.JSONField(default=dict)
    tags = models.ManyToManyField(Tag)

    class Meta:
        indexes = [models.Index(fields=["-price", "name"], name="dearest_first")]
        constraints = [models.CheckConstraint(check=models.Q(price__gt=0), name="paid")]


class Purchase(models.Model):
    id = models.BigAutoField(primary_key=True)
    customer = models.ForeignKey(Customer, models.CASCADE)
    product = models.ForeignKey(Product, models.PROTECT, null=True)
    quantity = models.PositiveIntegerField(db_index=True)

    class Meta:
        unique_together = [("customer", "product")]
