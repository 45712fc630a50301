resource "google_cloud_run_v2_service" "console" {
  project             = local.project.run
  name                = var.name
  location            = var.region
  deletion_protection = false # it holds nothing

  # The console signs people in itself, and checks the token of every task.
  invoker_iam_disabled = true

  template {
    service_account                  = google_service_account.this["app"].email
    timeout                          = "3600s" # for a long download
    max_instance_request_concurrency = 16      # the threads of serve

    scaling {
      max_instance_count = 3 # each may hold 16 connections, and its sweeps more
    }

    containers {
      image = var.image

      resources {
        limits            = { cpu = "1", memory = "2Gi" } # temporary files count as memory
        cpu_idle          = true
        startup_cpu_boost = true
      }

      startup_probe {
        period_seconds    = 3
        failure_threshold = 40
        http_get {
          path = "/health/ready"
        }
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

  depends_on = [
    google_project_iam_member.database,
    google_project_iam_member.queues,
    google_secret_manager_secret_iam_member.extra,
    google_secret_manager_secret_iam_member.reader,
    google_service_account_iam_member.act_as_caller,
    google_storage_bucket_iam_member.store,
  ]
}

# Cloud Run's request log has whole URLs, and a mailed link is a secret. serve logs each request.
resource "google_logging_project_exclusion" "request_urls" {
  project = local.project.logging
  name    = "${var.name}-request-urls"
  filter  = "log_id(\"run.googleapis.com/requests\") AND resource.labels.service_name=\"${var.name}\""
}
