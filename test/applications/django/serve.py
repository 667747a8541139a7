"""Serve one request through that middleware.  For "manage.py shell"."""

from django.contrib.auth.models import User
from django.http import HttpResponse
from django.test import Client, override_settings
from django.urls import path

from shop.models import Product


def sign_in(get_response):
    def middleware(request):
        request.user = User(username="ada o'neil")
        return get_response(request)

    return middleware


def edit(request):
    Product.objects.filter(name="tea").update(price=1)
    return HttpResponse()


urlpatterns = [path("edit", edit)]

with override_settings(
    ALLOWED_HOSTS=["testserver"],
    MIDDLEWARE=["serve.sign_in", "actor.actor_middleware"],
    ROOT_URLCONF="serve",
):
    assert Client().post("/edit").status_code == 200
Product.objects.filter(name="tea").update(price=2)
