resource "google_cloud_run_v2_job" "app" {
  for_each = {
    sweep = { args = ["run_sweep"], tasks = 4, retries = 3 }
    # For any other command: gcloud run jobs execute NAME-command --args=...
    command = { args = ["doctor"], tasks = 1, retries = 0 }
  }

  project             = local.project.run
  name                = "${var.name}-${each.key}"
  location            = var.region
  deletion_protection = false

  template {
    task_count  = each.value.tasks
    parallelism = each.value.tasks

    template {
      service_account = google_service_account.this["app"].email
      timeout         = "21600s" # 6 hours an attempt
      max_retries     = each.value.retries

      containers {
        image = var.image
        args  = each.value.args

        resources {
          limits = { cpu = "1", memory = "1Gi" }
        }

        dynamic "env" {
          for_each = local.settings.app

          content {
            name  = env.key
            value = env.value
          }
        }

        dynamic "env" {
          for_each = local.secrets.app

          content {
            name = env.key
            value_source {
              secret_key_ref {
                secret  = env.value.secret
                version = env.value.version
              }
            }
          }
        }

        volume_mounts {
          name       = "cloudsql"
          mount_path = "/cloudsql"
        }
      }

      volumes {
        name = "cloudsql"
        cloud_sql_instance {
          instances = [google_sql_database_instance.this.connection_name]
        }
      }
    }
  }

  depends_on = [
    google_project_iam_member.database,
    google_project_iam_member.queues,
    google_secret_manager_secret_iam_member.extra,
    google_secret_manager_secret_iam_member.reader,
    google_service_account_iam_member.act_as_caller,
    google_storage_bucket_iam_member.store,
  ]
}

# A resource of its own, so that -target can upgrade it ahead of the rest.
resource "google_cloud_run_v2_job" "migrate" {
  project             = local.project.run
  name                = "${var.name}-migrate"
  location            = var.region
  deletion_protection = false

  template {
    template {
      service_account = google_service_account.this["migrator"].email
      timeout         = "21600s"
      max_retries     = 0

      containers {
        image = var.image
        args  = ["migrate"]

        dynamic "env" {
          for_each = local.settings.migrator

          content {
            name  = env.key
            value = env.value
          }
        }

        dynamic "env" {
          for_each = local.secrets.migrator

          content {
            name = env.key
            value_source {
              secret_key_ref {
                secret  = env.value.secret
                version = env.value.version
              }
            }
          }
        }

        volume_mounts {
          name       = "cloudsql"
          mount_path = "/cloudsql"
        }
      }

      volumes {
        name = "cloudsql"
        cloud_sql_instance {
          instances = [google_sql_database_instance.this.connection_name]
        }
      }
    }
  }

  depends_on = [google_project_iam_member.database, google_secret_manager_secret_iam_member.reader]
}
