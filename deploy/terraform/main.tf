terraform {
  required_version = ">= 1.11" # for write-only arguments, which keep secrets out of the state

  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "~> 7.33"
    }
  }
}

resource "google_project_service" "api" {
  for_each = toset([
    "cloudscheduler", "cloudtasks", "iam", "logging", "monitoring", "run", "secretmanager",
    "sqladmin", "storage",
  ])

  project            = var.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

data "google_project" "this" {
  project_id = var.project
}

locals {
  # Whatever names an API's entry here waits until that API is enabled.
  project = { for name, api in google_project_service.api : name => api.project }

  # Cloud Run's predictable address: the service has to be told it before it exists.
  service_url = "https://${var.name}-${data.google_project.this.number}.${var.region}.run.app"
}
