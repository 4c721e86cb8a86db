from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps
from django.utils.translation import gettext_lazy as _


class OpsConfig(AppConfig):
    name = "ops"
    verbose_name = _("Back office")


class BackOfficeConfig(admin_apps.AdminConfig):
    default = False
    default_site = "ops.staff.site.BackOffice"
