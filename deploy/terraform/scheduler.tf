locals {
  # Written by `make schedules` from the list that the worker runs.
  timetable = jsondecode(file("${path.module}/schedules.json"))
}

# 00:00 in Japan is 15:00 UTC.
resource "google_cloud_scheduler_job" "sweep" {
  project   = local.project.cloudscheduler
  region    = var.region
  name      = "${var.name}-sweep"
  schedule  = local.timetable.schedules.sweep.cron
  time_zone = local.timetable.time_zone

  http_target {
    http_method = "POST"
    uri         = "https://run.googleapis.com/v2/${google_cloud_run_v2_job.app["sweep"].id}:run"
    headers     = { "Content-Type" = "application/json" }
    body = base64encode(jsonencode({
      overrides = {
        containerOverrides = [
          { args = concat(["run_sweep"], [for slug in var.sweep_tenants : "--tenant=${slug}"]) }
        ]
      }
    }))

    oauth_token {
      service_account_email = google_service_account.this["scheduler"].email
    }
  }
}

# None is retried: the relay makes up a schedule that was missed.
resource "google_cloud_scheduler_job" "other" {
  for_each = { for name, schedule in local.timetable.schedules : name => schedule if name != "sweep" }

  project          = local.project.cloudscheduler
  region           = var.region
  name             = "${google_cloud_run_v2_service.console.name}-${replace(each.key, "_", "-")}"
  schedule         = each.value.cron
  time_zone        = local.timetable.time_zone
  attempt_deadline = "300s"

  http_target {
    http_method = "POST"
    uri         = "${local.service_url}${each.value.path}"

    oidc_token {
      service_account_email = google_service_account.this["caller"].email
      audience              = local.service_url
    }
  }
}
