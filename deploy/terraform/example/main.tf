terraform {
  required_providers {
    google = {
      source = "hashicorp/google"
    }
  }
}

variable "image" {
  type = string
}

# From TF_VAR_secrets, or a .tfvars file that you keep out of version control.
variable "secrets" {
  type      = map(string)
  sensitive = true
  ephemeral = true
}

module "retention" {
  source = "./.."

  project      = "example-project"
  bucket       = "example-project-receipts"
  image        = var.image
  secrets      = var.secrets
  alert_emails = { primary = "operator@example.com", backup = "officer@example.com" }
}

output "url" {
  value = module.retention.url
}
