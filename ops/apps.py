from django.contrib.admin import apps


class BackOfficeConfig(apps.AdminConfig):
    default = False  # this is not the configuration of `ops`
    default_site = "ops.staff.site.BackOffice"
