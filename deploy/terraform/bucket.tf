resource "google_storage_bucket" "receipts" {
  project  = local.project.storage
  name     = var.bucket
  location = upper(var.region)

  enable_object_retention     = true
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  # With versioning, a delete by name would succeed despite the lock.
  versioning {
    enabled = false
  }

  soft_delete_policy {
    retention_duration_seconds = 30 * 24 * 60 * 60
  }

  # Never add a Delete rule: it would know nothing of holds, and leave no evidence.
  dynamic "lifecycle_rule" {
    for_each = var.storage_class_ages

    content {
      condition {
        age = lifecycle_rule.value
      }
      action {
        type          = "SetStorageClass"
        storage_class = lifecycle_rule.key
      }
    }
  }

  lifecycle {
    prevent_destroy = true
  }
}
