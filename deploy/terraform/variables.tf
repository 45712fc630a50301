variable "project" {
  description = "The id of the Google Cloud project."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", var.project))
    error_message = "Give the project's id, not its name or number."
  }
}

variable "region" {
  description = "Where everything runs and is stored."
  type        = string
  default     = "asia-northeast1"

  validation {
    condition     = can(regex("^[a-z]+-[a-z]+[0-9]+$", var.region))
    error_message = "Give a region, such as asia-northeast1."
  }
}

variable "name" {
  description = "The service's name, and the prefix of every other."
  type        = string
  default     = "retention"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{1,18}[a-z0-9]$", var.name))
    error_message = "Use 3 to 20 lower-case letters, digits and hyphens."
  }
}

variable "image" {
  description = "The image built from deploy/Dockerfile, with a version tag or a digest."
  type        = string

  validation {
    condition     = can(regex(":[^/]+$", var.image)) && !endswith(var.image, ":latest")
    error_message = "Name a version or a digest, so that the service and the jobs run the same code."
  }
}

variable "bucket" {
  description = "The name of the bucket to create."
  type        = string

  validation {
    condition     = can(regex("^[a-z0-9][a-z0-9_-]{1,61}[a-z0-9]$", var.bucket))
    error_message = "Use 3 to 63 lower-case letters, digits, hyphens and underscores, with no gs://."
  }
}

variable "storage_class_ages" {
  description = "The age in days at which a document moves to each colder class."
  type        = object({ NEARLINE = number, COLDLINE = number, ARCHIVE = number })
  default     = { NEARLINE = 90, COLDLINE = 365, ARCHIVE = 1095 }

  validation {
    condition = (
      0 < var.storage_class_ages.NEARLINE
      && var.storage_class_ages.NEARLINE < var.storage_class_ages.COLDLINE
      && var.storage_class_ages.COLDLINE < var.storage_class_ages.ARCHIVE
    )
    error_message = "The ages must rise from NEARLINE to COLDLINE to ARCHIVE."
  }
}

variable "base_url" {
  description = "Where people reach the console, if you map a domain to the service."
  type        = string
  default     = null

  validation {
    condition     = var.base_url == null || can(regex("^https://[a-z0-9.-]+$", var.base_url))
    error_message = "Give https://HOST, with no path."
  }
}

variable "alert_emails" {
  description = "Who is alerted, both by the console and by Cloud Monitoring."
  type        = object({ primary = string, backup = string })

  validation {
    condition = (
      alltrue([for address in var.alert_emails : can(regex("^[^@\\s,]+@[^@\\s,]+$", address))])
      && lower(var.alert_emails.primary) != lower(var.alert_emails.backup)
    )
    error_message = "Give two different email addresses."
  }
}

variable "extra_notification_channels" {
  description = "Cloud Monitoring channels of your own to alert too, such as Slack."
  type        = list(string)
  default     = []
}

variable "sweep_tenants" {
  description = "The tenants that the midnight job sweeps; empty for all. The relay sweeps the rest at 01:00."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for slug in var.sweep_tenants : can(regex("^[a-z0-9][a-z0-9_-]*$", slug))])
    error_message = "Name tenants by their slugs."
  }
}

variable "database_tier" {
  description = "Cloud SQL's machine type."
  type        = string
  default     = "db-custom-1-3840"

  validation {
    condition     = can(regex("^db-(custom-[0-9]+-[0-9]+|g1-small)$", var.database_tier))
    error_message = "Give db-custom-CPUS-MEGABYTES, or db-g1-small for a trial."
  }
}

variable "database_high_availability" {
  description = "A standby in a second zone, which doubles the database's price."
  type        = bool
  default     = false
}

variable "secrets" {
  description = "Sent to Secret Manager and Cloud SQL, and kept in neither the plan nor the state."
  type = object({
    secret_key     = string
    owner_password = string
    app_password   = string
    email_url      = string
  })
  sensitive = true
  ephemeral = true

  validation {
    condition     = length(var.secrets.secret_key) >= 50
    error_message = "secret_key needs 50 or more random characters."
  }

  validation {
    condition = var.secrets.owner_password != var.secrets.app_password && alltrue([
      for password in [var.secrets.owner_password, var.secrets.app_password] :
      can(regex("^[A-Za-z0-9_-]{24,}$", password))
    ])
    error_message = "The passwords must differ, and each needs 24 or more letters, digits, - or _."
  }

  validation {
    condition     = can(regex("^smtp\\+(tls|ssl)://", var.secrets.email_url))
    error_message = "email_url must look like smtp+tls://USER:PASSWORD@HOST:587."
  }
}

variable "secrets_version" {
  description = "Raise it to send changed secrets: nothing else can notice that they changed."
  type        = number
  default     = 1
}

variable "extra_settings" {
  description = "Optional settings, by their names in docs/settings.md."
  type        = map(string)
  default     = {}

  validation {
    condition = length(setsubtract(keys(var.extra_settings), [
      "RETENTION_FIREBASE_PROJECT", "RETENTION_FROM_EMAIL", "RETENTION_GRACE_DAYS",
      "RETENTION_MARGIN_DAYS", "RETENTION_MAX_WRITES_PER_SECOND",
      "RETENTION_RELEASE_DELAY_MINUTES", "RETENTION_WITHDRAWAL_GRACE_DAYS",
    ])) == 0
    error_message = "One of these is no setting, is a secret, or is set by the module."
  }
}

variable "extra_secrets" {
  description = "Optional secret settings, each naming a secret that the project already has."
  type        = map(string)
  default     = {}

  validation {
    condition = length(setsubtract(keys(var.extra_secrets), [
      "RETENTION_ALERT_BACKUP", "RETENTION_STRIPE_KEY",
    ])) == 0
    error_message = "Only RETENTION_ALERT_BACKUP (a Slack webhook) and RETENTION_STRIPE_KEY go here."
  }
}
