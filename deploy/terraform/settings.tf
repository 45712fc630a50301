locals {
  app_settings = merge(var.extra_settings, {
    RETENTION_STORAGE      = "gs://${google_storage_bucket.receipts.name}"
    RETENTION_BASE_URL     = coalesce(var.base_url, local.service_url)
    RETENTION_ALERT_EMAIL  = var.alert_emails.primary
    RETENTION_ALERT_BACKUP = var.alert_emails.backup
    RETENTION_TASKS_QUEUES = "projects/${var.project}/locations/${var.region}/queues/${var.name}"
    RETENTION_TASKS_CALLER = google_service_account.this["caller"].email
    RETENTION_TASKS_URL    = local.service_url
  })

  settings = {
    app = {
      for name, value in local.app_settings : name => value if !contains(keys(var.extra_secrets), name)
    }
    migrator = {
      RETENTION_STORAGE  = local.app_settings.RETENTION_STORAGE
      RETENTION_APP_ROLE = local.app_role
    }
  }

  # Versions are named, so that a changed secret makes a new revision.
  own_secrets = {
    for account, settings in local.secret_settings : account => {
      for name, secret in settings : name => {
        secret  = google_secret_manager_secret.this[secret].secret_id
        version = google_secret_manager_secret_version.this[secret].version
      }
    }
  }
  secrets = {
    app = merge(local.own_secrets.app, {
      for name, secret in var.extra_secrets : name => { secret = secret, version = "latest" }
    })
    migrator = local.own_secrets.migrator
  }
}
