from decimal import Decimal

from django.contrib.auth.models import Group, User
from django.db import IntegrityError, transaction
from django.db.models import Count, F, ProtectedError, Sum
from django.test import TestCase, TransactionTestCase

from shop.models import Customer, Product, Purchase, Tag


class Queries(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.cy = Customer.objects.create(full_name="Cy", email="cy@example.org")
        cls.jam = Product.objects.create(name="jam", price=4, details={"g": 250})
        cls.cy.purchase_set.create(product=cls.jam, quantity=3)

    def test_save_twice(self):
        for name in "Cyd", "Cyril":
            self.cy.full_name = name
            self.cy.save()
        self.assertEqual(Customer.objects.get(email=self.cy.email).full_name, "Cyril")

    def test_group_by_primary_key(self):
        Purchase.objects.update(quantity=F("quantity") + 1)
        totals = Customer.objects.annotate(total=Sum("purchase__quantity"))
        self.assertEqual(totals.get(pk=self.cy.pk).total, 4)

    def test_many_to_many(self):
        tags = Tag.objects.bulk_create([Tag("red"), Tag("sweet")])
        self.jam.tags.set(tags)
        self.jam.tags.set(tags[1:])
        self.jam.tags.add(*tags)
        counted = Product.objects.annotate(n=Count("tags")).get(details__g=250)
        self.assertEqual(counted.n, 2)

    def test_constraints(self):
        for values in {"price": 0}, {"name": None}:
            with self.assertRaises(IntegrityError), transaction.atomic():
                Product.objects.update(**values)
        with self.assertRaises(ProtectedError):
            self.jam.delete()

    def test_key_is_free_after_delete(self):
        self.assertEqual(self.cy.delete()[0], 2)
        self.assertTrue(Customer.objects.get_or_create(email="cy@example.org")[1])

    def test_bulk_writes_and_raw_query(self):
        self.jam.price = Decimal("4.25")
        Product.objects.bulk_update([self.jam], ["price"])
        Product.objects.bulk_create([self.jam], ignore_conflicts=True)
        found = Product.objects.raw("SELECT * FROM shop_product WHERE name = 'jam'")
        self.assertEqual([product.price for product in found], [Decimal("4.25")])

    def test_contrib_auth(self):
        User.objects.create(username="cy").groups.add(Group.objects.create(name="a"))
        self.assertEqual(Group.objects.get(user__username="cy").name, "a")


class Commits(TransactionTestCase):
    """Each test finds the tables flushed, and their sequences reset."""

    reset_sequences = True

    def first_customer(self):
        Customer.objects.all().delete()
        customer = Customer.objects.create(full_name="Di", email="di@example.org")
        self.assertEqual(customer.pk, 1)
        return customer

    def test_deferred_foreign_key(self):
        self.first_customer()
        with self.assertRaises(IntegrityError), transaction.atomic():
            Purchase.objects.create(customer_id=99, quantity=1)
        self.assertEqual(Purchase.objects.count(), 0)

    def test_lock_and_iterate(self):
        self.first_customer()
        with transaction.atomic():
            customer = Customer.objects.select_for_update(skip_locked=True).get()
            customer.full_name = "Dina"
            customer.save()
        self.assertEqual([c.full_name for c in Customer.objects.iterator()], ["Dina"])
