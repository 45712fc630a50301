locals {
  app_role = "retention_app"
  database = "/${google_sql_database.retention.name}?host=/cloudsql/${google_sql_database_instance.this.connection_name}"

  secret_values = {
    secret-key         = var.secrets.secret_key
    email-url          = var.secrets.email_url
    app-password       = var.secrets.app_password
    app-database-url   = "postgres://${local.app_role}:${var.secrets.app_password}@${local.database}"
    owner-database-url = "postgres://${google_sql_user.owner.name}:${var.secrets.owner_password}@${local.database}"
  }

  # Each account can read the secrets behind its own settings, and no others.
  secret_settings = {
    app = {
      DATABASE_URL = "app-database-url"
      SECRET_KEY   = "secret-key"
      EMAIL_URL    = "email-url"
    }
    migrator = {
      DATABASE_URL           = "owner-database-url"
      SECRET_KEY             = "secret-key"
      RETENTION_APP_PASSWORD = "app-password"
    }
  }
  secret_readers = merge([
    for account, settings in local.secret_settings :
    { for secret in settings : "${account}/${secret}" => { account = account, secret = secret } }
  ]...)
}

resource "google_secret_manager_secret" "this" {
  for_each = toset([for reader in local.secret_readers : reader.secret])

  project             = local.project.secretmanager
  secret_id           = "${var.name}-${each.key}"
  deletion_protection = each.key == "secret-key" # it decrypts every second factor

  replication {
    user_managed {
      replicas {
        location = var.region
      }
    }
  }
}

resource "google_secret_manager_secret_version" "this" {
  for_each = google_secret_manager_secret.this

  secret                 = each.value.id
  secret_data_wo         = local.secret_values[each.key]
  secret_data_wo_version = var.secrets_version
  deletion_policy        = "ABANDON" # a running revision, or an old backup, may still need it
}

resource "google_secret_manager_secret_iam_member" "reader" {
  for_each = local.secret_readers

  project   = var.project
  secret_id = google_secret_manager_secret.this[each.value.secret].secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.this[each.value.account].member
}

resource "google_secret_manager_secret_iam_member" "extra" {
  for_each = var.extra_secrets

  project   = local.project.secretmanager
  secret_id = each.value
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.this["app"].member
}
