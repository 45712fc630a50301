resource "google_sql_database_instance" "this" {
  project             = local.project.sqladmin
  name                = var.name
  region              = var.region
  database_version    = "POSTGRES_17"
  deletion_protection = true

  settings {
    edition                     = "ENTERPRISE"
    tier                        = var.database_tier
    availability_type           = var.database_high_availability ? "REGIONAL" : "ZONAL"
    disk_autoresize             = true
    deletion_protection_enabled = true # this one binds gcloud and the web console too
    retain_backups_on_delete    = true

    # The address is public, but admits only Cloud SQL's connectors, which IAM authorises.
    connector_enforcement = "REQUIRED"
    ip_configuration {
      ipv4_enabled = true
      ssl_mode     = "ENCRYPTED_ONLY"
    }

    backup_configuration {
      enabled                        = true
      point_in_time_recovery_enabled = true
      location                       = var.region
      start_time                     = "20:00" # 05:00 JST, after the night's work

      backup_retention_settings {
        retained_backups = 30
      }
    }

    maintenance_window {
      day  = 7 # Sunday, 12:00 JST
      hour = 3
    }

    dynamic "database_flags" {
      for_each = {
        max_connections = "200"
        # Statements and error details would copy personal data into the log.
        log_min_error_statement = "panic"
        log_error_verbosity     = "terse"
      }

      content {
        name  = database_flags.key
        value = database_flags.value
      }
    }
  }
}

resource "google_sql_database" "retention" {
  project         = var.project
  instance        = google_sql_database_instance.this.name
  name            = "retention"
  deletion_policy = "ABANDON"

  lifecycle {
    prevent_destroy = true
  }
}

# The console's role is not made here, where it would join cloudsqlsuperuser. migrate makes it.
resource "google_sql_user" "owner" {
  project             = var.project
  instance            = google_sql_database_instance.this.name
  name                = "retention_owner"
  password_wo         = var.secrets.owner_password
  password_wo_version = var.secrets_version
  deletion_policy     = "ABANDON"
}
