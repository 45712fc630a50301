"""Signing in: django-allauth, with a second factor that nobody can skip."""
