"""The front door: settings, the ASGI and Celery applications, the API and the local stack."""
