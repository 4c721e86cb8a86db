"""Every setting comes from the environment. docs/configuration.md describes them."""

import os
from datetime import timedelta
from pathlib import Path

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured

from giftroom.addresses import broker_at, databases_at

django_stubs_ext.monkeypatch()

ROOT = Path(__file__).resolve().parent.parent

# A local stack keeps its environment in a file. One that is named wins over other variables,
# so that a command aimed at it can never reach production.
LOCAL_DATA = Path(os.environ.get("GIFTROOM_DATA") or ".giftroom")
if os.environ.get("GIFTROOM_DATA"):
    # Even if the folder is mistyped, and so has no such file.
    for name in ("DATABASE_URL", "SHARD_URLS", "WALLET_REDIS_URL", "BUS_REDIS_URL"):
        os.environ.pop(f"GIFTROOM_{name}", None)
if "GIFTROOM_DATA" in os.environ or "GIFTROOM_DATABASE_URL" not in os.environ:
    environ.Env.read_env(LOCAL_DATA / "env", overwrite=True)

env = environ.Env()
env.prefix = "GIFTROOM_"


def _switch(name: str, *, default: bool) -> bool:
    """django-environ would read a mistyped value as false."""
    value: str = env.str(name, str(default)).lower()
    if value not in ("true", "false"):
        raise ImproperlyConfigured(f"GIFTROOM_{name} must be true or false, not {value!r}.")
    return value == "true"


def _list(name: str) -> list[str]:
    return [item.strip() for item in env.list(name, default=[]) if item.strip()]


def _share_of(items: list[str], name: str) -> list[str]:
    value: str = env.str(name, "0/1")
    index, _, count = value.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise ImproperlyConfigured(f"GIFTROOM_{name} must be like 0/4 to 3/4, not {value!r}.")
    return items[int(index) :: int(count)]


SECRET_KEY = env.str("SECRET_KEY", "")
ALLOWED_HOSTS = _list("ALLOWED_HOSTS")
DEMO = _switch("DEMO", default=False)
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _switch("HTTPS", default=True)
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if SECURE_SSL_REDIRECT else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

JWT_SECRETS = _list("JWT_SECRETS")
JWT_PUBLIC_KEYS = _list("JWT_PUBLIC_KEYS")
JWT_AUDIENCE = env.str("JWT_AUDIENCE", "") or None
JWT_ISSUER = env.str("JWT_ISSUER", "") or None

_shards = {f"shard{number}": url for number, url in enumerate(_list("SHARD_URLS"))}
SHARDS = list(_shards)
DATABASES = databases_at({"default": env.str("DATABASE_URL", ""), **_shards})
WORKER_SHARDS = _share_of(SHARDS, "WORKER_SHARE")
DATABASE_ROUTERS = ["wallet.router.ShardRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

WALLET_REDIS_URL = env.str("WALLET_REDIS_URL", "")
WALLET_REDIS_DECLARED = env.dict("WALLET_REDIS_DECLARED", default={})
BUS_REDIS_URL = env.str("BUS_REDIS_URL", "")
BACKLOG_LIMIT = env.int("BACKLOG_LIMIT", 1_000_000)
DIRECT_SENDS_PER_S = env.int("DIRECT_SENDS_PER_S", 500)
ASSET_ORIGIN = env.str("ASSET_ORIGIN", "").removesuffix("/")
TELEMETRY_SAMPLE = env.float("TELEMETRY_SAMPLE", 1.0 if DEMO else 0.05)
WEBHOOK_NETWORKS = _list("WEBHOOK_NETWORKS")
WORKER_METRICS = env.str("WORKER_METRICS", "")
PROMETHEUS_URL = env.str("PROMETHEUS_URL", "").removesuffix("/")
DATABASE_CPU_QUERY = env.str(
    "DATABASE_CPU_QUERY",
    '100 - 100 * avg by (instance) (rate(node_cpu_seconds_total{job="mysql",mode="idle"}[1m]))',
)

CACHES = {
    "default": {
        "BACKEND": "django_redis.cache.RedisCache",
        "LOCATION": [BUS_REDIS_URL],
        "KEY_PREFIX": "giftroom",
        "VERSION": 2,  # raise it when a mirrored model loses a field
        "TIMEOUT": 7 * 24 * 3600,
        "OPTIONS": {
            "SERIALIZER": "django_redis.serializers.json.JSONSerializer",
            "CONNECTION_FACTORY": "gifts.bus.CacheConnections",
            "IGNORE_EXCEPTIONS": True,
        },
    }
}

CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT_OPTIONS, CELERY_BROKER_USE_SSL = broker_at(BUS_REDIS_URL)
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
# The wallet's clock runs on threads, and a process with threads must not fork.
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 4
_reconcile_every_s = env.int("RECONCILE_EVERY_S", 3600)
CELERY_BEAT_SCHEDULE = {
    "reconcile": {
        "task": "ops.tasks.reconcile",
        "schedule": _reconcile_every_s,
        "options": {"expires": _reconcile_every_s},
    }
}

INSTALLED_APPS = [
    "giftroom",
    "ops",
    "playback",
    "gifts",
    "wallet",
    "ops.apps.BackOfficeConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_otp",
    "django_otp.plugins.otp_static",
    "django_otp.plugins.otp_totp",
    "django_prometheus",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    "servestatic",
]
# For pages only: the API has a handler of its own.
MIDDLEWARE = [
    "django_prometheus.middleware.PrometheusBeforeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_otp.middleware.OTPMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "django_prometheus.middleware.PrometheusAfterMiddleware",
]
ROOT_URLCONF = "giftroom.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword")
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
SESSION_COOKIE_AGE = 12 * 3600
# By the pair, so that neither a stranger nor one colleague's typing locks everybody out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = AXES_VERBOSE = False
AXES_LOCKOUT_TEMPLATE = "office/locked_out.html"
OTP_TOTP_ISSUER = "giftroom"

TIME_ZONE = env.str("TIME_ZONE", "UTC")
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [ROOT / "giftroom" / "locale"]
FORMAT_MODULE_PATH = "giftroom.formats"

STATIC_URL = "/static/"
PLAYERS_DIR = ROOT / "playback" / "players"
_static_folders = {
    "giftroom/players/svga": PLAYERS_DIR / "node_modules/svga/dist",
    "giftroom/players/lottie": PLAYERS_DIR / "node_modules/lottie-web/build/player/esm",
    "giftroom/players/vap": PLAYERS_DIR / "node_modules/video-animation-player/dist",
    **({"demo": ROOT / "giftroom/demo/static"} if DEMO else {}),
}
STATICFILES_DIRS = [(prefix, path) for prefix, path in _static_folders.items() if path.exists()]
# Files are served from the packages that hold them, so there is no collectstatic step.
SERVESTATIC_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
}
SPECTACULAR_SETTINGS = {
    "TITLE": "giftroom",
    "DESCRIPTION": "The gifting back end for live-streaming platforms.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": ["giftroom.api.schema.add_components"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "giftroom.logs.LogFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {"axes": {"level": "WARNING"}, "httpx": {"level": "WARNING"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
}
